import { openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";

import { stdout } from "../terminal/output.ts";
import { wrap } from "../terminal/text.ts";

// One question, over the last rows of a UI that has been paused.

/** Keys that were on their way to the UI are no answer, and an Enter after the answer is not the next UI's. */
const SETTLE_MS = 120;
/** Someone who is in the middle of a sentence has not read the question. */
const TYPING_MS = 1000;
/* oxlint-disable no-control-regex */
/** A key, under the two protocols that a UI may have turned on. */
const ENCODED_KEY = /\x1b\[(?:(\d+)(?::\d*)*(?:;(\d+)(?::(\d))?[\d;:]*)?u|27;(\d+);(\d+)~)/g;
const OTHER_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_].*?(?:\x07|\x1b\\)|O.)/gs;

/** Resolves to true for y or Enter, and to false for n, Escape, Ctrl-C, or once `ended` does. */
export async function askOverUi(question: string, ended: Promise<unknown>): Promise<boolean> {
  // The UI has left the terminal raw, and its own stdin must stay as it is.
  const keyboard = new ReadStream(openSync("/dev/tty", "r")).setEncoding("utf8").resume();
  await sleep(SETTLE_MS);
  const rows = wrap(`${question} [Y/n]`, stdout.columns - 3);
  const atRow = (index: number): string =>
    `\x1b[${stdout.rows - rows.length + index + 1};1H\x1b[0m\x1b[2K`;
  stdout.write(
    `\x1b[?2026l\x1b7${rows.map((row, index) => `${atRow(index)}\x1b[1;7m ${row} \x1b[0m`).join("")}`,
  );

  const answer = Promise.withResolvers<boolean>();
  let typedAt = 0;
  keyboard
    .on("error", () => answer.resolve(false))
    .on("data", (input: string) => {
      const keys = plainKeys(input);
      const isAlone = Date.now() - typedAt > TYPING_MS;
      if (/^[\x03\x1b]/.test(keys) || (isAlone && /^no?\s*$/i.test(keys))) answer.resolve(false);
      else if (isAlone && /^(y|yes|\r|\n)\s*$/i.test(keys)) answer.resolve(true);
      else if (keys) typedAt = Date.now();
    });
  const isYes = await Promise.race([answer.promise, ended.then(() => false)]);
  await sleep(SETTLE_MS);
  keyboard.destroy();
  stdout.write(`${rows.map((_, index) => atRow(index)).join("")}\x1b8`);
  return isYes;
}

/** Input as a terminal with no protocol would have sent it, without mouse and focus reports. */
export function plainKeys(input: string): string {
  return input
    .replaceAll(
      ENCODED_KEY,
      (_, code?: string, modifiers?: string, event?: string, ...other: string[]) => {
        const [key, held] = [Number(code ?? other[1]), Number(modifiers ?? other[0] ?? 1) - 1];
        // A release, or a key such as Shift itself.
        if (event === "3" || key > 0xdfff) return "";
        return String.fromCodePoint(held & 4 ? key & 31 : key);
      },
    )
    .replaceAll(OTHER_SEQUENCE, "");
}
