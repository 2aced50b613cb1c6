import { resolve } from "node:path";

import { messageOf, StitchworkError } from "@stitchwork/core/base";
import { prefixProblem, type ToolChoice } from "@stitchwork/mcp/greeting";

import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { realFolder } from "../serve/roots.ts";
import { relayStdio } from "../serve/stdio.ts";
import { stderr } from "../terminal/output.ts";

/** The flags of `stitchwork serve`. */
export interface ServeFlags extends CommonFlags, ToolChoice {
  readonly wait?: number;
}

/** `stitchwork serve`. It loads neither the engine nor the MCP SDK: those run in the hub. */
export default async function serve(flags: ServeFlags): Promise<number> {
  const { tools, toolPrefix, config, wait } = flags;
  const start = checkedStart(flags);
  const configFile = config && resolve(config);
  if (process.stdin.isTTY) {
    stderr.line("Waiting for an MCP client on stdin. To register one, see `stitchwork connect`.");
  }
  const runWaitMs = wait && Math.min(wait, 86_400) * 1000;
  const options = { start, configFile, mcp: { tools, toolPrefix, runWaitMs } };
  await relayStdio(process.stdin, process.stdout, options);
  return EXIT.ok;
}

/** The folder to start in. It throws if a flag is wrong. */
export function checkedStart(flags: ServeFlags): string {
  try {
    const problem = prefixProblem(flags);
    if (problem) throw new Error(problem);
    return realFolder(flags.cwd ?? ".");
  } catch (cause) {
    throw new StitchworkError("INVALID_ARGUMENT", messageOf(cause), { cause });
  }
}
