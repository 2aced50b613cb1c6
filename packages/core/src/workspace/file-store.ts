import { createHash } from "node:crypto";
import {
  type BigIntStats,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

import type { FileVersion } from "../model/change-set.ts";

/** A file past this size is compared by its times, and its content is not kept. */
export const MAX_FILE_BYTES = 32 * 2 ** 20;
/** The same goes for the files that come after this much, or this many, in one look. */
const MAX_BYTES = 256 * 2 ** 20;
const MAX_FILES = 20_000;

/** A private store of file contents, each under the id that git would give it. */
export class FileStore {
  readonly folder: string;
  #bytesLeft = MAX_BYTES;
  #filesLeft = MAX_FILES;

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  /** Starts a new look, with the whole allowance. */
  renew(): void {
    [this.#bytesLeft, this.#filesLeft] = [MAX_BYTES, MAX_FILES];
  }

  /** Keeps what a path holds now, unless it is untouched since `known`. Undefined if it is no file. */
  save(path: string, algorithm: string, known?: FileVersion): FileVersion | undefined {
    const stats = statsOf(path);
    if (!stats || !(stats.isFile() || stats.isSymbolicLink())) return undefined;
    const stamp = [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join();
    if (stamp === known?.stamp) return known;

    const version = { mode: modeOf(stats), permissions: Number(stats.mode & 0o777n), stamp };
    if (!this.makeRoom(Number(stats.size))) return version;
    try {
      return { ...version, id: this.put(bytesAt(path, version), algorithm) };
    } catch {
      // It may be unreadable, or the disk full. Its times still tell whether it changed.
      return version;
    }
  }

  /** Takes one file out of the allowance, if it fits. */
  makeRoom(size: number): boolean {
    if (size > Math.min(MAX_FILE_BYTES, this.#bytesLeft) || --this.#filesLeft < 0) return false;
    this.#bytesLeft -= size;
    return true;
  }

  read(id: string): Buffer {
    return readFileSync(join(this.folder, id));
  }

  put(bytes: Buffer, algorithm: string): string {
    const id = blobId(bytes, algorithm);
    writeFileSync(join(this.folder, id), bytes, { mode: 0o600 });
    return id;
  }
}

/** The id that git would give some bytes. */
export function blobId(bytes: Buffer, algorithm: string): string {
  return createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

export function isSameVersion(
  one: FileVersion | undefined,
  other: FileVersion | undefined,
): boolean {
  return (
    one === other || (one?.id !== undefined && one.id === other?.id && one.mode === other.mode)
  );
}

/** A file's content, or a link's target. */
export function bytesAt(path: string, { mode }: Pick<FileVersion, "mode">): Buffer {
  return mode === "120000" ? readlinkSync(path, "buffer") : readFileSync(path);
}

export function modeOf(stats: BigIntStats): FileVersion["mode"] {
  if (stats.isSymbolicLink()) return "120000";
  return stats.mode & 0o100n ? "100755" : "100644";
}

/** Undefined too if a folder on the way has become a file, or a link to somewhere else. */
export function statsOf(path: string): BigIntStats | undefined {
  try {
    const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    const folder = dirname(path);
    // Letter case differs where the file system ignores it.
    return stats && realpathSync.native(folder).toLowerCase() === folder.toLowerCase()
      ? stats
      : undefined;
  } catch {
    return undefined;
  }
}
