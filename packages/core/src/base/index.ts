// Small helpers that load in no time, for the other Stitchwork packages. They import no library.
export * from "./errors.ts";
export * from "./format.ts";
export * from "./home.ts";
export { parseJsonObject, splitLines } from "./lines.ts";
export { fingerprint, isInside } from "./paths.ts";
export * from "./project.ts";
export { hasSharedWriters, isLocked, tryLock } from "./journal-lock.ts";
export { loadSqlite, openDatabase } from "./sqlite.ts";
export { imageTypeOf, readImage } from "./images.ts";
export { unlessAborted } from "./time.ts";
export { MAX_PROMPT_LENGTH } from "./limits.ts";
