import type { Gateway, RunRequest, RunResult } from "@stitchwork/core";

import { stderr } from "../terminal/output.ts";
import { Progress } from "./progress.ts";
import { Questioner, type SaveRules } from "./questioner.ts";

/** Runs a task with its progress on the terminal, and asks the user there. */
export async function runOnTerminal(
  gateway: Gateway,
  request: RunRequest,
  save: SaveRules,
): Promise<RunResult> {
  const progress = new Progress(stderr);
  const questioner = Questioner.open(progress, save);
  const stop = gateway.on("event", (event) => progress.show(event));
  try {
    return await gateway.run({ ...request, onPermission: questioner?.ask });
  } finally {
    stop();
    progress.close();
  }
}
