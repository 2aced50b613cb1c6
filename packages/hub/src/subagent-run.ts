import type { RunRequest, RunResult } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

import { attach } from "./attach.ts";
import { errorFrom, type Refusal } from "./link.ts";

/** Runs a subagent's `stitchwork run` in that subagent's hub, as its child. */
export async function runAsSubagent({ signal, ...task }: RunRequest): Promise<RunResult> {
  const cwd = process.cwd();
  const options = { ...task, cwd: task.cwd ?? cwd };

  const { link } = await attach({ door: "run", caller: "run", options, cwd, roots: [] });
  const cancel = (): void => link.send({ cancel: true });
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  const reply = await link.next<{ result: RunResult } | { error: Refusal }>();
  link.close();
  if (reply && "result" in reply) return reply.result;
  const message = "The subagent that started this run has ended, and the run with it.";
  throw reply ? errorFrom(reply.error) : new StitchworkError("HUB_UNAVAILABLE", message);
}
