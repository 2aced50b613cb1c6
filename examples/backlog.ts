// Works through a Markdown backlog, and applies only what passed the check without touching a test.
import { parseBacklog, type Task, type TaskQueue } from "stitchwork/tasks";

/** Gives the tasks that are left for a person to review. */
export async function workThrough(
  queue: TaskQueue,
  backlog: string,
  verify: string,
): Promise<Task[]> {
  const added = await queue.add({ prompt: await parseBacklog(backlog), verify });
  const left: Task[] = [];
  for (const task of await queue.wait(added.map(({ id }) => id))) {
    if (!task.verified || task.changedTests.length > 0) {
      left.push(task);
      continue;
    }
    // An earlier task may have changed the same lines. Then nothing is applied.
    await queue
      .apply(task.id)
      .catch((error: Error) => left.push({ ...task, reason: error.message }));
  }
  return left;
}
