// Gemini starts each command with the first `bash` on its PATH, so a stand-in there can confine it.
import { randomUUID } from "node:crypto";
import { delimiter, dirname } from "node:path";

import type { ToolCall } from "@stitchwork/adapter-acp";
import {
  type ActionFacts,
  type Environment,
  findBinary,
  type Host,
  shellQuote,
  ticketScript,
} from "@stitchwork/core/adapter";

/** Gemini runs a session's commands one at a time and names none, so all share one ticket. */
export const TICKET = randomUUID();

export function confiningEnvironment(host: Host): Environment {
  const script = ticketScript(host, "bash", [
    `shell=${shellQuote(findBinary("bash", host.env) ?? "bash")}`,
    'PATH=${PATH#"${0%/*}:"}',
    // Hooks and MCP servers come this way too. Older versions mark a tool's command only by how it starts.
    'case $2 in "shopt -u "*) ;; *) [ -n "$GEMINI_CLI_IN_SHELL" ] || exec "$shell" "$@"; esac',
    "ticket=$GEMINI_CLI_TICKET command=$2",
    // Gemini's own lines would note the command's background jobs in a file that is out of its reach.
    `read -r launcher 2>/dev/null < "$tickets/$ticket" && [ -n "$launcher" ] && case $command in *_bgpids_file=*)`,
    '  command="${command%%_bgpids_file=*}_bgpids_file=/dev/null; : ${command#*_bgpids_file=}"',
    "esac",
  ]);
  return {
    PATH: dirname(script) + delimiter + host.env.PATH,
    GEMINI_CLI_TICKET: TICKET,
    GEMINI_CLI_IN_SHELL: undefined,
  };
}

/** Over ACP, a call's arguments show only in its title and in the text below that. */
export function readFacts({ toolCallId, title = "", content = [] }: ToolCall): ActionFacts {
  if (toolCallId.startsWith("grep_search__")) {
    const [, pattern = "", glob] = /^'(.*)'(?: in (\S+))?(?: within .*)?$/s.exec(title) ?? [];
    return { search: { pattern, globs: glob ? [glob] : [] } };
  }
  if (toolCallId.startsWith("read_many_files__")) {
    return { search: { pattern: "", readsIgnored: true } };
  }
  const [first] = content;
  const note = first?.type === "content" && first.content.type === "text" ? first.content.text : "";
  const [found, folder] =
    /^\[(?:in (.*?)|current working directory .*?)\](?: \(| \[background\]$|$)/s.exec(note) ?? [];
  return {
    folder,
    isOpaque:
      !toolCallId.startsWith("run_shell_command__") || !found || process.platform === "win32",
  };
}
