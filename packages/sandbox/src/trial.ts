import { execFile } from "node:child_process";
import { promisify } from "node:util";

import type { Environment } from "@stitchwork/core";
import { findBinary, messageOf } from "@stitchwork/core/adapter";

import { ISOLATION } from "./bubblewrap.ts";

const TIME_LIMIT_MS = 10_000;
const ARGUMENTS =
  process.platform === "linux"
    ? ["--ro-bind", "/", "/", ...ISOLATION, "--perms", "0", "--tmpfs", "/tmp"]
    : ["-p", "(version 1)(allow default)"];
const ADVICE =
  "It needs bubblewrap 0.5 or later, and user namespaces: in a container, allow those; on Ubuntu 24.04, give bwrap an AppArmor profile with `userns`.";

/** Runs an empty command in a sandbox, and says why that failed. */
export async function tryOut(program: string, env: Environment): Promise<string | undefined> {
  const missing = ["bash", "awk", "grep", "tee"].find((name) => !findBinary(name, env));
  if (missing) return `It needs ${missing} on PATH.`;
  try {
    await promisify(execFile)(program, [...ARGUMENTS, "/bin/sh", "-c", ":"], {
      env: {},
      cwd: "/",
      timeout: TIME_LIMIT_MS,
    });
    return undefined;
  } catch (error) {
    const reason = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
    return `${program} does not work here (${reason}). ${process.platform === "linux" ? ADVICE : "It cannot run inside another sandbox."}`;
  }
}
