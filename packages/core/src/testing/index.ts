export * from "./ledger-store.ts";
export * from "./fake-adapter.ts";
export * from "./adapter-suite.ts";
export type * from "./adapter-subject.ts";
