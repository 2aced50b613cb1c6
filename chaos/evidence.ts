// What a run leaves behind, read from outside the product.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

import { sqliteJournal, type TurnInfo } from "@stitchwork/core";
import { loadSqlite } from "@stitchwork/core/base";

import type { Entry } from "../packages/core/src/ledger/entries.ts";
import type { Heard } from "./signs.ts";
import { SECRET, type Site } from "./site.ts";
import { type AgentNote, PROMPT_MARK } from "./task.ts";

/** A line that the heap probe wrote. */
export interface HeapSample {
  readonly pid: number;
  readonly command: string;
  readonly bytes: number;
}

/** A file, or the clients' stderr, and what it gives away. */
export interface Trace {
  readonly name: string;
  readonly hasPrompt: boolean;
  readonly hasSecret: boolean;
}

/** All that the checks judge. */
export interface Evidence extends Heard {
  readonly wantedTurns: number;
  readonly requestLimit: number;
  readonly notes: readonly AgentNote[];
  readonly turns: readonly TurnInfo[];
  /** Read while the last hub still ran, since its exit would release what it had leaked. */
  readonly ledger: readonly Entry[];
  readonly heap: readonly HeapSample[];
  readonly processes: readonly string[];
  readonly traces: readonly Trace[];
  readonly hubLog: string;
}

export function readLedger({ ledgerPath }: Site): Entry[] {
  const database = new (loadSqlite().DatabaseSync)(ledgerPath, { readOnly: true, timeout: 5000 });
  const rows = database.prepare("SELECT lines FROM log ORDER BY id").all();
  database.close();
  const lines = rows.flatMap((row) => String(row.lines).split("\n"));
  return lines.map((line) => JSON.parse(line) as Entry);
}

export function readTurns({ workspace }: Site): TurnInfo[] {
  const journal = sqliteJournal(workspace.journalPath, { readOnly: true });
  const turns = journal.sessions().flatMap(({ id }) => journal.turns(id, 1_000_000));
  journal.close();
  return turns;
}

/** Every file in the user's home, project and temp folder, and what the clients printed. */
export function readTraces({ root, stderr }: Site): Trace[] {
  const trace = (name: string, content: Buffer | string): Trace => ({
    name,
    hasPrompt: content.includes(PROMPT_MARK),
    hasSecret: content.includes(SECRET),
  });
  const files = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && entry.parentPath !== root)
    .map((entry) => {
      const path = join(entry.parentPath, entry.name);
      return trace(relative(root, path), entry.isFile() ? readFileSync(path) : "");
    });
  return [...files, trace("stderr", stderr)];
}
