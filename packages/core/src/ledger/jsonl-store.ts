import * as fs from "node:fs";
import { dirname } from "node:path";

import { messageOf, StitchworkError } from "../base/errors.ts";
import type { LedgerPage, LedgerStore } from "./store.ts";

const PAGE_BYTES = 1 << 20;
/** A cursor holds this many of the bytes before it, which shows whether the file was replaced. */
const MARK_BYTES = 96;

/**
 * A ledger in a JSON Lines file on a local disk, shared by the processes of one machine. The file is
 * only ever appended to, so it is never pruned.
 */
export function jsonlStore(path: string): LedgerStore {
  function withFile<Result>(use: (file: number, size: number) => Result, flags = "r"): Result {
    let file: number | undefined;
    try {
      if (!fs.existsSync(path)) {
        fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
        fs.appendFileSync(path, "", { mode: 0o600 });
      }
      file = fs.openSync(path, flags, 0o600);
      return use(file, fs.fstatSync(file).size);
    } catch (cause) {
      const advice = "Fix that, or set another ledgerPath.";
      const message = `Cannot use ${path}: ${messageOf(cause)}. ${advice}`;
      throw new StitchworkError("LEDGER_UNAVAILABLE", message, { cause });
    } finally {
      if (file !== undefined) fs.closeSync(file);
    }
  }

  return {
    append(lines) {
      withFile((file, size) => {
        const isTorn = size > 0 && bytesOf(file, size - 1, size).toString() !== "\n";
        // One write in append mode, so that the lines of several processes never mix.
        fs.appendFileSync(file, `${isTorn ? "\n" : ""}${lines.join("\n")}\n`);
      }, "a+");
    },
    read: (cursor = "0:") => withFile((file, size) => readPage(file, size, cursor)),
    tail: (count) =>
      withFile((file, size) => {
        for (let length = count * 256; ; length *= 4) {
          const lines = linesOf(bytesOf(file, Math.max(0, size - length), size));
          if (length >= size) return lines;
          if (lines.length > count) return lines.slice(1);
        }
      }),
    saveCheckpoint(name, text) {
      // A reader that meets a half-written one reads the log instead.
      fs.writeFileSync(`${path}.${name}.cache`, text, { mode: 0o600 });
    },
    loadCheckpoint(name) {
      const file = `${path}.${name}.cache`;
      return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : undefined;
    },
  };
}

function readPage(file: number, size: number, cursor: string): LedgerPage | undefined {
  const markAt = (offset: number): string =>
    `${offset}:${bytesOf(file, Math.max(0, offset - MARK_BYTES), offset).toString("base64")}`;
  const start = Number.parseInt(cursor);
  if (start > size || markAt(start) !== cursor) return undefined;

  const more = size - start > PAGE_BYTES;
  const bytes = bytesOf(file, start, more ? start + PAGE_BYTES : size);
  if (start === 0) checkStart(bytes.subarray(0, 8));
  let end = Math.max(bytes.lastIndexOf("\n"), bytes.lastIndexOf("\r")) + 1;
  // A last line that is not yet whole may still be being written.
  if (more ? end === 0 : end < bytes.length && isJson(bytes.subarray(end))) end = bytes.length;
  return { lines: linesOf(bytes.subarray(0, end)), cursor: markAt(start + end), more };
}

/** Such files would read as empty, and be spoilt by the first append. */
function checkStart(bytes: Buffer): void {
  if (bytes.includes(0)) throw new Error("it is not UTF-8 text");
  if (bytes.toString().trim().startsWith("[")) {
    throw new Error("it is a JSON array, not one object on each line");
  }
}

function bytesOf(file: number, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe(end - start);
  return bytes.subarray(0, fs.readSync(file, bytes, 0, bytes.length, start));
}

function linesOf(bytes: Buffer): string[] {
  // Trimming also removes a byte order mark.
  const lines = bytes.toString().split(/[\r\n]/);
  return lines.map((line) => line.trim()).filter((line) => line !== "");
}

function isJson(bytes: Buffer): boolean {
  try {
    JSON.parse(bytes.toString().trim());
    return true;
  } catch {
    return false;
  }
}
