import type { PlanStep, ToolAction } from "@stitchwork/core/adapter";

interface Task {
  readonly taskId?: string;
  readonly subject?: string;
  readonly content?: string;
  readonly status?: PlanStep["status"] | "deleted";
}

/** Claude Code's to-do list. One tool writes it whole, and two others a task at a time. */
export class Plan {
  readonly #tasks = new Map<string, PlanStep>();

  /** The list after a call that succeeded, if the call changed it. */
  after({ name, input }: ToolAction, output: string): PlanStep[] | undefined {
    if (name === "TodoWrite") {
      this.#tasks.clear();
      (input as { todos: Task[] }).todos.forEach((task, index) => this.#set(`${index}`, task));
    } else if (name === "TaskCreate" || name === "TaskUpdate") {
      const task = input as Task;
      this.#set(task.taskId ?? /#(\w+)/.exec(output)?.[1] ?? output, task);
    } else {
      return undefined;
    }
    return [...this.#tasks.values()];
  }

  #set(id: string, task: Task): void {
    const known = this.#tasks.get(id);
    const text = task.subject ?? task.content ?? known?.text ?? `Task ${id}`;
    const status = task.status ?? known?.status ?? "pending";
    if (status === "deleted") this.#tasks.delete(id);
    else this.#tasks.set(id, { text, status });
  }
}
