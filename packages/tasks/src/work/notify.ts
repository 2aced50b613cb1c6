import { exec, type ExecException } from "node:child_process";

import type { TaskRow } from "../read/record.ts";
import type { QueueContext } from "./context.ts";

const TIME_LIMIT_MS = 60_000;

/** Runs the user's `notify` command. The task reaches it as data, never as a part of the command. */
export async function notify(
  { gateway, store, options }: QueueContext,
  { root, task }: TaskRow,
): Promise<void> {
  const command = options.notify;
  if (!command) return;
  const env = {
    ...gateway.environment(),
    STITCHWORK_TASK_ID: task.id,
    STITCHWORK_TASK_STATE: task.state,
    STITCHWORK_TASK_BRANCH: task.branch,
    STITCHWORK_TASK_TITLE: task.title,
  };
  const error = await new Promise<ExecException | null>((resolve) => {
    const child = exec(
      command,
      { cwd: root, env, timeout: TIME_LIMIT_MS, killSignal: "SIGKILL" },
      resolve,
    );
    child.stdin?.on("error", () => {}).end(`${JSON.stringify(task)}\n`);
  });
  if (!error || !store.row(task.id)) return;
  // The command and its output may hold a secret, such as a webhook's address.
  const warning = `The notify command failed (${error.signal ?? `exit code ${error.code}`}). Run it by hand to see why.`;
  store.update(task.id, (record) => record.task.warnings.push(warning));
}
