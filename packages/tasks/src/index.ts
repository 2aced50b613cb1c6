export type * from "./api.ts";
export { createTaskQueue } from "./queue.ts";
export { parseBacklog } from "./read/backlog.ts";
export type { ConfigPlace } from "./read/record.ts";
export type { BestOf, Task, TaskDetails, TaskDiff, TaskState } from "./read/task.ts";
