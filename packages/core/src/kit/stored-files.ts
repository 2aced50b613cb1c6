// For an adapter that reads conversations out of JSON Lines files.
import {
  closeSync,
  fstatSync,
  openSync,
  mkdirSync,
  readdirSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, sep } from "node:path";

import { fingerprint } from "../base/paths.ts";
import {
  bytesAt,
  CHUNK_BYTES,
  NEWLINE,
  parseLine,
  transcriptsIn,
  unlessUnreadable,
  wholeLinesAt,
} from "./json-lines.ts";

const FIRST_BYTES = 1 << 14;
const TAIL_BYTES = 1 << 18;

/** A file, and when it was last written. */
export interface DatedFile {
  readonly path: string;
  readonly updatedAt: number;
}

/** The `*.jsonl` files in a folder, or with `deep` below it, latest first. It need not exist. */
export function latestFiles(folder: string, { deep = false } = {}): DatedFile[] {
  const paths = deep
    ? transcriptsIn(folder)
    : (unlessUnreadable(() => readdirSync(folder)) ?? [])
        .filter((name) => name.endsWith(".jsonl"))
        .map((name) => folder + sep + name);
  return paths
    .map((path) => ({ path, updatedAt: modifiedAt(path) }))
    .sort((a, b) => b.updatedAt - a.updatedAt);
}

/** In epoch milliseconds, and 0 for a file that is not there. */
export function modifiedAt(path: string): number {
  return Math.floor(
    unlessUnreadable(() => statSync(path, { throwIfNoEntry: false })?.mtimeMs) ?? 0,
  );
}

/** How to read a file's rows. */
export interface RowOptions {
  /** Sees the first 256 bytes of each line, so that most need not be parsed. */
  readonly wants?: (start: string) => boolean;
  /** In bytes. */
  readonly start?: number;
  readonly end?: number;
}

/** A file's rows, in little memory. A line that is damaged, or only half written, is passed over. */
export function* rowsOf<Row>(
  path: string,
  { wants, start = 0, end = Infinity }: RowOptions = {},
): Generator<Row> {
  const file = unlessUnreadable(() => openSync(path, "r"));
  if (file === undefined) return;
  try {
    const open = { path, file, size: Math.min(end, fstatSync(file).size) };
    // Most readers want only the first few.
    let length = FIRST_BYTES;
    for (let chunk, at = start; (chunk = wholeLinesAt(open, at, length)); at = chunk.end) {
      const { bytes } = chunk;
      for (let from = 0, to; (to = bytes.indexOf(NEWLINE, from)) >= 0; from = to + 1) {
        const isWanted = wants?.(bytes.toString("latin1", from, Math.min(to, from + 256))) ?? true;
        const row = isWanted && parseLine(bytes.subarray(from, to));
        if (row) yield row as Row;
      }
      length = Math.min(4 * length, CHUNK_BYTES);
    }
  } finally {
    closeSync(file);
  }
}

/** The rows in a file's last 256 KiB. */
export function lastRowsOf<Row>(path: string, wants?: RowOptions["wants"]): Row[] {
  const size = unlessUnreadable(() => statSync(path).size) ?? 0;
  return [...rowsOf<Row>(path, { wants, start: Math.max(0, size - TAIL_BYTES) })];
}

/** A file's first bytes, as text. */
export function startOf(path: string, length: number): string {
  const file = unlessUnreadable(() => openSync(path, "r"));
  if (file === undefined) return "";
  try {
    return bytesAt({ path, file, size: length }, 0, length).toString();
  } finally {
    closeSync(file);
  }
}

/** Makes a reader that looks at a file again only once it has changed. */
export function whenChanged<Found>(read: (path: string) => Found): (path: string) => Found {
  const known = new Map<string, { mark: string; found: Found }>();
  return (path) => {
    const mark = fingerprint([path]);
    if (known.get(path)?.mark !== mark) known.set(path, { mark, found: read(path) });
    return known.get(path)!.found;
  };
}

/** Writes rows to a new private file, and makes its folder if need be. */
export function writeRows(path: string, rows: readonly object[]): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(""), {
    flag: "wx",
    mode: 0o600,
  });
}
