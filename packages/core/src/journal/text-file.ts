// A session's long texts, one after another. A file is several times faster than JSON and SQLite
// are, and lets an onlooker read only a text's ends.
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";

const LONG_TEXT = 16 * 1024;
const SHOWN_WHOLE = 128 * 1024;
const KEPT_AT_EACH_END = 16 * 1024;

/** Where a text is, in bytes. */
export type TextPlace = [offset: number, size: number];

/** Writes the long texts of one turn. Its result repeats its last message, which is stored only once. */
export class TextWriter {
  readonly #makePath: () => string;
  #path: string | undefined;
  /** The current message while it is short. */
  #opening = "";
  /** The current message once it is long, unless something else was written into its midst. */
  #stored: { readonly place: TextPlace; readonly length: number } | undefined;

  /** `makePath` is called only once there is something to write. */
  constructor(makePath: () => string) {
    this.#makePath = makePath;
  }

  startMessage(): void {
    this.#opening = "";
    this.#stored = undefined;
  }

  /** Stores a piece of the current message, unless that is still short. */
  addPiece(piece: string): TextPlace | undefined {
    const [opening, stored] = [this.#opening, this.#stored];
    if (!stored && opening.length + piece.length < LONG_TEXT) return void (this.#opening += piece);
    this.startMessage();
    if (!piece.isWellFormed() || !opening.isWellFormed()) return undefined;

    const [start, size] = stored?.place ?? this.#append(opening);
    const place = this.#append(piece);
    const length = (stored?.length ?? opening.length) + piece.length;
    if (place[0] === start + size) this.#stored = { place: [start, size + place[1]], length };
    return place;
  }

  /** Stores the text of the last message. It has the same length only if all of it is there already. */
  addLastMessage(text: string): TextPlace | undefined {
    return text.length === this.#stored?.length ? this.#stored.place : this.add(text);
  }

  /** Stores a text if it is long. */
  add(text: string): TextPlace | undefined {
    // UTF-8 cannot hold half of a pair.
    return text.length >= LONG_TEXT && text.isWellFormed() ? this.#append(text) : undefined;
  }

  #append(text: string): TextPlace {
    const file = openSync((this.#path ??= this.#makePath()), "a", 0o600);
    try {
      const offset = fstatSync(file).size;
      writeFileSync(file, text);
      return [offset, fstatSync(file).size - offset];
    } finally {
      closeSync(file);
    }
  }
}

export function readText(path: string, offset: number, size: number): string {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(size);
    return bytes.toString("utf8", 0, readSync(file, bytes, 0, size, offset));
  } finally {
    closeSync(file);
  }
}

export function readEnds(path: string, offset: number, size: number): string {
  if (size <= SHOWN_WHOLE) return readText(path, offset, size);
  const [start, end] = [offset, offset + size - KEPT_AT_EACH_END].map((at) =>
    readText(path, at, KEPT_AT_EACH_END),
  );
  return `${start}\n[… ${size - 2 * KEPT_AT_EACH_END} bytes not shown …]\n${end}`;
}
