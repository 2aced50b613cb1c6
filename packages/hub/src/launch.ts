// Starts a hub that owes nothing to the process that happened to need it first.
import { spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync } from "node:fs";
import type { Readable } from "node:stream";

import { parseJsonObject } from "@stitchwork/core/base";

import { errorFrom, type Refusal } from "./link.ts";
import { workspaceAt } from "./workspace.ts";

/** What Node itself needs. Agents never see these: they get their own client's environment. */
const HUB_VARIABLES = [
  "HOME",
  "USERPROFILE",
  "SystemRoot",
  "TMPDIR",
  "TEMP",
  "TZ",
  "NODE_EXTRA_CA_CERTS",
  "NODE_COMPILE_CACHE",
];

/** Where a hub lives. */
export interface HubPlace {
  readonly folder: string;
  /** A private hub has none. It keeps its journal in memory, and removes its folder as it ends. */
  readonly roots?: readonly string[];
}

/** `beaten` means that another hub holds the journal, and `silent` that it ended without a word. */
type StartOutcome = "listening" | "beaten" | "silent";

/** Starts a hub, and waits for its report. */
export async function launchHub({ folder, roots = [] }: HubPlace): Promise<StartOutcome> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const log = openSync(workspaceAt(folder).logPath, "a", 0o600);
  const nodeFlags = process.execArgv.filter((flag) => !/^--(inspect|env-file)/.test(flag));
  const hub = [...nodeFlags, process.argv[1] ?? "", "hub", ...roots];
  // The shell leaves at once, so the hub is in no client's process tree when that is swept away.
  const [command, args] =
    process.platform === "win32"
      ? [process.execPath, hub]
      : ["/bin/sh", ["-c", '"$@" &', "sh", process.execPath, ...hub]];
  const child = spawn(command, args, {
    cwd: folder,
    env: Object.fromEntries(HUB_VARIABLES.map((name) => [name, process.env[name]])),
    stdio: ["ignore", "pipe", log],
    detached: true,
    windowsHide: true,
  });
  closeSync(log);
  // A failure shows as a missing report.
  child.on("error", () => {}).unref();

  const report = parseJsonObject(await firstLine(child.stdout as Readable));
  const error = report?.error as Refusal | undefined;
  if (!report) return "silent";
  if (error && error.code !== "JOURNAL_IN_USE") throw errorFrom(error);
  return error ? "beaten" : "listening";
}

async function firstLine(stream: Readable): Promise<string> {
  let line = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    line += chunk;
    if (line.endsWith("\n")) break;
  }
  return line;
}
