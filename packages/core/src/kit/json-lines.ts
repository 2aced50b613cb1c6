// Reads another program's JSON Lines, a piece at a time, while that program may be writing them.
import { readSync, type Dirent, readdirSync } from "node:fs";
import { sep } from "node:path";

export type Line = Record<string, unknown>;

export interface OpenFile {
  readonly path: string;
  readonly file: number;
  readonly size: number;
}

export const CHUNK_BYTES = 1 << 20;
export const NEWLINE = 10;
/** A longer line is a tool's output or an image, and is skipped. */
const MAX_LINE_BYTES = 32 << 20;

/** About `length` bytes that end with a line break. Undefined if only a torn line is left. */
export function wholeLinesAt(
  open: OpenFile,
  start: number,
  length: number,
): { bytes: Buffer; end: number } | undefined {
  const bytes = bytesAt(open, start, length);
  const whole = bytes.lastIndexOf(NEWLINE) + 1;
  if (whole > 0) return { bytes: bytes.subarray(0, whole), end: start + whole };

  for (let offset = start + bytes.length; ; offset += length) {
    const further = bytesAt(open, offset, length);
    if (further.length === 0) return undefined;
    if (!further.includes(NEWLINE)) continue;
    const end = offset + further.indexOf(NEWLINE) + 1;
    return { bytes: bytesAt(open, start, end - start > MAX_LINE_BYTES ? 0 : end - start), end };
  }
}

export function bytesAt({ file, size }: OpenFile, start: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(length, size - start)));
  return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
}

export function parseLine(text: Buffer | string): Line | undefined {
  const value = unlessUnreadable((): unknown => JSON.parse(text.toString().trim()));
  return typeof value === "object" && value !== null ? (value as Line) : undefined;
}

export function transcriptsIn(folder: string): string[] {
  const entries: Dirent[] =
    unlessUnreadable(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) => {
    const path = folder + sep + entry.name;
    if (entry.isDirectory()) return transcriptsIn(path);
    return entry.isFile() && entry.name.endsWith(".jsonl") ? path : [];
  });
}

/** The files are another program's: any of them may vanish, or hold a line of an unknown shape. */
export function unlessUnreadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
