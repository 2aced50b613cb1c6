import { readConfig } from "@stitchwork/config";
import type { Gateway } from "@stitchwork/core";
import {
  createTaskQueue as createBareQueue,
  type TaskQueue,
  type TaskQueueOptions,
} from "@stitchwork/tasks";

export * from "@stitchwork/tasks";

/**
 * A queue whose tasks outlast the program, with the `tasks` of this user's config as its defaults.
 *
 * @example
 * await using queue = createTaskQueue(gateway);
 * await queue.add({ prompt: "Fix the flaky date test", verify: "npm test" });
 * for (const { state, branch } of await queue.wait()) console.log(state, branch);
 */
export function createTaskQueue(gateway: Gateway, options: TaskQueueOptions = {}): TaskQueue {
  const { values } = readConfig({
    cwd: gateway.cwd,
    env: gateway.environment(),
    configFile: false,
  });
  return createBareQueue(gateway, { ...values.tasks, ...options });
}
