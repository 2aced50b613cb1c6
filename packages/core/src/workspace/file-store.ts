import { createHash } from "node:crypto";
import {
  type BigIntStats,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

/** A file past this size is compared by its times, and its content is not kept. */
const MAX_FILE_BYTES = 32 * 2 ** 20;
/** The same goes for the files that come after this much, or this many, in one look. */
const MAX_BYTES = 256 * 2 ** 20;
const MAX_FILES = 20_000;

/** A file as it was at one moment. */
export interface FileVersion {
  /** As git writes it: a file, an executable or a link. */
  readonly mode: "100644" | "100755" | "120000";
  /** The id that git would give its bytes. Absent for a file that was too large to read. */
  readonly id?: string;
  /** Changes whenever the file is touched. */
  readonly stamp?: string;
}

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

    const mode = modeOf(stats);
    const size = Number(stats.size);
    if (size > Math.min(MAX_FILE_BYTES, this.#bytesLeft) || --this.#filesLeft < 0) {
      return { mode, stamp };
    }
    this.#bytesLeft -= size;
    try {
      const bytes = stats.isFile() ? readFileSync(path) : readlinkSync(path, "buffer");
      return { mode, stamp, id: this.put(bytes, algorithm) };
    } catch {
      // It may be unreadable, or the disk full. Its times still tell whether it changed.
      return { mode, stamp };
    }
  }

  put(bytes: Buffer, algorithm: string): string {
    const id = createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
    writeFileSync(join(this.folder, id), bytes, { mode: 0o600 });
    return id;
  }
}

export function isSameVersion(
  one: FileVersion | undefined,
  other: FileVersion | undefined,
): boolean {
  return (
    one === other || (one?.id !== undefined && one.id === other?.id && one.mode === other.mode)
  );
}

function modeOf(stats: BigIntStats): FileVersion["mode"] {
  if (stats.isSymbolicLink()) return "120000";
  return stats.mode & 0o100n ? "100755" : "100644";
}

function statsOf(path: string): BigIntStats | undefined {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    // A folder on its way has become a file.
    return undefined;
  }
}
