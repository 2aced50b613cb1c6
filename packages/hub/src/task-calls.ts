// How a `stitchwork task` command has the hub do its work, so that the work outlives the terminal.
import { projectFolders, StitchworkError } from "@stitchwork/core/base";
import type { ConfigPlace, TaskQueue } from "@stitchwork/tasks";

import { attach } from "./attach.ts";
import { errorFrom, type Refusal, type Welcome } from "./link.ts";

type Method = keyof Pick<
  TaskQueue,
  "add" | "apply" | "reply" | "retry" | "cancel" | "drop" | "resume"
>;

/** One call of a queue's method. */
export interface TaskCall<Name extends Method = Method> {
  readonly method: Name;
  readonly args: Parameters<TaskQueue[Name]>;
}

/** Calls the queue that has this process's environment and the config of a place. */
export async function callTaskQueue<Name extends Method>(
  place: ConfigPlace,
  call: TaskCall<Name>,
  onWelcome?: (welcome: Welcome) => void,
): Promise<Awaited<ReturnType<TaskQueue[Name]>>> {
  const roots = projectFolders(place.cwd).slice(0, 1);
  const door = await attach({ door: "tasks", caller: "tasks", options: call, roots, ...place });
  onWelcome?.(door);
  const reply = await door.link.next<{ result: never } | { error: Refusal }>();
  door.link.close();
  if (reply && "result" in reply) return reply.result;
  const message =
    "The hub stopped before it had answered. `stitchwork task list` shows whether it got that far.";
  throw reply ? errorFrom(reply.error) : new StitchworkError("HUB_UNAVAILABLE", message);
}
