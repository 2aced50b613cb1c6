import { existsSync, globSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";

import type { Host } from "@stitchwork/core/adapter";

import { configPath } from "./cli.ts";

/** An id becomes part of a pattern for what is deleted. */
const ID = /^[\da-f-]{36}$/;

/** Where Claude Code keeps something of one conversation. */
const PLACES = [
  "projects/*/ID",
  "projects/*/ID.jsonl",
  "{file-history,session-env,tasks}/ID",
  "todos/ID-*.json",
  "debug/ID.txt",
];

export async function forget({ id }: { id: string }, host: Host): Promise<void> {
  if (!ID.test(id)) throw new Error("that is not the id of a Claude Code conversation");
  const patterns = PLACES.map((place) => place.replace("ID", id));
  for (const name of globSync(patterns, { cwd: configPath(host, "") })) {
    await rm(configPath(host, name), { recursive: true, force: true });
  }
}

/** Claude Code makes a temporary folder for each conversation, and never removes it. */
export function removeTemporaryFiles(id: string, { env }: Host): void {
  if (!ID.test(id)) return;
  const own = `claude${process.getuid ? `-${process.getuid()}` : ""}`;
  const bases = new Set([env.CLAUDE_CODE_TMPDIR, env.TMPDIR, env.TEMP, "/tmp"]);
  // Loading the glob matcher would hold up the end of every run.
  const folders = [...bases]
    .flatMap((base) => (base ? pathsIn(join(base, own)) : []))
    .map((project) => join(project, id));
  for (const folder of folders.filter((path) => existsSync(path))) {
    try {
      rmSync(folder, { recursive: true, force: true });
      rmdirSync(dirname(folder));
    } catch {
      // Another conversation in the same project still has its own there.
    }
  }
}

function pathsIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    // It is missing, or another user's.
    return [];
  }
}
