// What it takes to look at tasks. It loads neither the engine nor a library.
export { requireCheckout } from "./checkout.ts";
export type { ConfigPlace } from "./record.ts";
export * from "./task.ts";
export { POLL_MS, TaskReader } from "./task-reader.ts";
export { parseBacklog } from "./backlog.ts";
