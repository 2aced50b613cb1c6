import { styleText } from "node:util";

import { oneLine, unicodeEscape } from "./text.ts";

/** A colour or a weight. */
export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** One of the process's two output streams. */
export class Output {
  readonly #stream: NodeJS.WriteStream;

  #failure: Error | undefined;
  #isBlank = true;

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    stream.on("error", (error: NodeJS.ErrnoException) => {
      // A reader that has left, as `head` does, or a closed terminal, is no reason to fail.
      if (error.code !== "EPIPE" && error.code !== "EIO") this.#failure ??= error;
    });
  }

  /** Waits until all is written, and gives the error if some was lost, as on a full disk. */
  async flush(): Promise<Error | undefined> {
    await new Promise((resolve) => this.#stream.write("", () => setImmediate(resolve)));
    return this.#failure;
  }

  /** Whether it is a terminal that can move its cursor. */
  get isLive(): boolean {
    return this.#stream.isTTY === true && process.env.TERM !== "dumb";
  }

  /** Whether nothing has been written yet. */
  get isBlank(): boolean {
    return this.#isBlank;
  }

  /** Without a terminal, there is no limit. */
  get columns(): number {
    return this.#stream.isTTY ? this.#stream.columns || 80 : Infinity;
  }

  get rows(): number {
    return this.#stream.rows || 24;
  }

  /** Styles text, if the stream and NO_COLOR or FORCE_COLOR allow it. */
  paint(style: Style, text: string): string {
    return text && styleText(style, text, { stream: this.#stream });
  }

  write(text: string | Uint8Array): void {
    this.#isBlank = false;
    this.#stream.write(text);
  }

  /** Writes text that is already clean, and ends the line. */
  line(text = ""): void {
    this.write(text.endsWith("\n") ? text : `${text}\n`);
  }

  /** Shows lines on a terminal for now, and gives the function that takes them away. */
  preview(text: string): () => void {
    const lines = text.split("\n").slice(0, this.rows - 1);
    // With wrapping off, each line takes one row.
    this.write(`\x1b[?7l${lines.join("\n")}\n\x1b[?7h`);
    return () => this.write(`\x1b[${lines.length}A\x1b[J`);
  }

  warn(message: string): void {
    this.line(`${this.paint("yellow", "warning:")} ${oneLine(message)}`);
  }

  /** JSON keeps every character, with those that a terminal would obey escaped. */
  json(value: unknown, indent = 2): void {
    this.line(
      JSON.stringify(value, null, indent).replaceAll(/[\x7f-\x9f\u2028\u2029]/g, unicodeEscape),
    );
  }
}

export const stdout = new Output(process.stdout);
export const stderr = new Output(process.stderr);
