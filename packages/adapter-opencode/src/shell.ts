// OpenCode asks about a shell line only if it finds a command in it, so "> notes.txt" empties the
// file unasked. Its plugin puts a harmless command before such lines, and names each one's ticket.
import { win32 } from "node:path";

import { type Host, shellQuote, ticketScript } from "@stitchwork/core/adapter";

import { configuredShell, type ServerOptions } from "./config.ts";

const PREFIXES = { posix: "true; ", powershell: "Out-Null; ", cmd: "break & " };

/** The language of a shell. */
export type Syntax = keyof typeof PREFIXES;

/** The language of the shell that a server's commands will get. */
export function shellSyntax(
  host: Host,
  options: ServerOptions,
  platform: string = process.platform,
): Syntax {
  if (options.confines) return "posix";
  const shell = configuredShell(host, options) || host.env.SHELL || "";
  const name = win32.parse(shell).name.toLowerCase();
  if (name === "cmd") return "cmd";
  if (name === "pwsh" || name === "powershell") return "powershell";
  return platform === "win32" && !/^(ba|z|da|k)?sh$/.test(name) ? "powershell" : "posix";
}

/** For a plugin: the source of `guarded(command)`. */
export function guardSource(syntax: Syntax): string {
  // Other shells have more ways to act without a command, such as [IO.File]::Delete("notes.txt").
  const lines = syntax === "posix" ? />|^\s*(cd\s|\w+=)/ : /^/;
  return `const guarded = (command) => (${String(lines)}.test(command) ? "${PREFIXES[syntax]}" : "") + command;`;
}

/** The command as the model wrote it. */
export function withoutGuard(command: string): string {
  const prefix = Object.values(PREFIXES).find((each) => command.startsWith(each));
  return command.slice(prefix?.length);
}

/** The shell for OpenCode's config, which runs a command only with its ticket. */
export function confiningShell(host: Host, options: ServerOptions): string {
  const chosen = [configuredShell(host, options), host.env.SHELL];
  const shell = chosen.find((each) => /(^|\/)(ba|z|da)?sh$/.test(each ?? "")) ?? "bash";
  return ticketScript(host, "bash", [
    `shell=${shellQuote(shell)} ticket=$STITCHWORK_TICKET`,
    "for command; do :; done",
  ]);
}

/** For a plugin: the source of `ticketFor`. */
export const TICKET_SOURCE = `const ticketFor = (session, call) => (session + "-" + call).replace(/[^\\w-]/g, "_");`;

/** The ticket that the plugin names for a call. */
export function ticketFor(session: string, call: string | undefined): string {
  return `${session}-${call}`.replaceAll(/[^\w-]/g, "_");
}
