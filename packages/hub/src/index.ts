// What a hub's clients use. It loads neither the engine nor a library.
export * from "./attach.ts";
export * from "./client.ts";
export { adoptLineage, isNested, parentOf, parentVariable } from "./lineage.ts";
export { dial, type Link, type Refusal, refusalOf } from "./link.ts";
export * from "./subagent-run.ts";
export * from "./workspace.ts";
export * from "./task-calls.ts";
