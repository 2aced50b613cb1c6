import type { Task } from "@stitchwork/tasks";
import type { VNode } from "preact";

import { usePolled } from "../common/use-polled.ts";
import { canChange, openTaskId } from "../store.ts";
import { NewTask } from "./new-task.tsx";
import { TaskPanel } from "./task-panel.tsx";
import { TaskStatus } from "./task-status.tsx";

const POLL_MS = 1000;

/** The queue, and the task that is open. */
export function TasksView(): VNode {
  const tasks = usePolled<{ tasks: Task[] }>("/api/v1/tasks", POLL_MS).value?.tasks;
  return (
    <div class="console">
      <nav class="sessions" aria-label="Tasks">
        <header>
          <h2>Tasks</h2>
          {canChange.value && (
            <a class="button" href="#/tasks">
              New
            </a>
          )}
        </header>
        {tasks?.length === 0 && (
          <p class="muted">None yet. Those from “stitchwork task add” appear here too.</p>
        )}
        <ul>
          {tasks?.toReversed().map((task) => (
            <li key={task.id}>
              <a href={`#/tasks/${task.id}`} aria-current={task.id === openTaskId.value && "page"}>
                <span class="title">{task.title}</span>
                <TaskStatus task={task} />
              </a>
            </li>
          ))}
        </ul>
      </nav>
      {tasks && <OpenTask tasks={tasks} />}
    </div>
  );
}

function OpenTask({ tasks }: { tasks: readonly Task[] }): VNode {
  const open = tasks.find(({ id }) => id === openTaskId.value);
  if (!open) {
    if (openTaskId.value) return <p class="empty">There is no such task.</p>;
    return canChange.value ? <NewTask /> : <p class="empty">Choose a task to read.</p>;
  }
  const rivals = tasks.filter(({ id }) => open.bestOf?.ids.includes(id) ?? id === open.id);
  const rankOf = ({ bestOf }: Task): number => bestOf?.rank ?? rivals.length;
  return (
    <div class="task-panels">
      {rivals
        .toSorted((a, b) => rankOf(a) - rankOf(b))
        .map((task) => (
          <TaskPanel key={task.id} task={task} />
        ))}
    </div>
  );
}
