import type { TaskQueue } from "@stitchwork/tasks";

import type { Link } from "./link.ts";
import type { TaskCall } from "./task-calls.ts";

/** Makes one call for a `stitchwork task` command. What it starts goes on without the command, but an `apply` stops with it. */
export async function openTasksDoor(
  queue: TaskQueue,
  link: Link,
  { method, args }: TaskCall,
): Promise<void> {
  const left = new AbortController();
  void link.closed.then(() => left.abort());
  const given = method === "apply" ? [...args, { signal: left.signal }] : args;
  const result: unknown = await Reflect.apply(queue[method].bind(queue), queue, given);
  link.send({ result: result ?? null });
}
