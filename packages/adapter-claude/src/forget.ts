import { globSync } from "node:fs";
import { rm } from "node:fs/promises";

import type { Host } from "@stitchwork/core/adapter";

import { configPath } from "./cli.ts";

/** Where Claude Code keeps something of one conversation. */
const PLACES = [
  "projects/*/ID",
  "projects/*/ID.jsonl",
  "{file-history,session-env,tasks}/ID",
  "todos/ID-*.json",
  "debug/ID.txt",
];

export async function forget({ id }: { id: string }, host: Host): Promise<void> {
  // It becomes part of a pattern for what is deleted.
  if (!/^[\da-f-]{36}$/.test(id)) throw new Error("that is no id of Claude Code's");
  const patterns = PLACES.map((place) => place.replace("ID", id));
  for (const name of globSync(patterns, { cwd: configPath(host, "") })) {
    await rm(configPath(host, name), { recursive: true, force: true });
  }
}
