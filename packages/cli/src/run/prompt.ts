import { isUtf8 } from "node:buffer";
import { fstatSync } from "node:fs";
import { isatty } from "node:tty";

import { MAX_PROMPT_LENGTH, StitchworkError } from "@stitchwork/core/base";

import { stderr } from "../terminal/output.ts";
import { formatCount } from "../terminal/text.ts";

/** A shell's pipe may have a slow command at its other end. */
const PIPE_PATIENCE_MS = 60_000;
const PIPE_NOTICE_MS = 2000;
/** A socket comes from a parent program, which writes at once or has merely left it open. */
const SOCKET_PATIENCE_MS = 250;

const SILENT_PIPE =
  'The pipe sent nothing for a minute, so nothing was run. Add "-" to wait as long as it takes, or </dev/null to run without input.';

/** The words, then whatever is piped in. With no words, or a "-" among them, stdin is awaited. */
export async function readPrompt(
  words: readonly string[],
  { optional }: { optional: boolean },
): Promise<string> {
  const typed = words.filter((word) => word !== "-").join(" ");
  const isAskedFor = words.includes("-");
  const isNeeded = isAskedFor || (words.length === 0 && !optional);
  const piped = isatty(0) && !isAskedFor ? "" : await readStdin(isNeeded);

  const prompt = [typed, piped].filter((part) => part.trim() !== "").join("\n\n");
  if (prompt !== "" || optional) return prompt;
  throw usageError('The prompt is empty. Try: stitchwork run "Explain this project"');
}

async function readStdin(isNeeded: boolean): Promise<string> {
  const isSocket = fstatSync(0).isSocket();
  const chunks: Buffer[] = [];
  let size = 0;
  const timers: NodeJS.Timeout[] = [];

  await new Promise<void>((resolve, reject) => {
    const ifSilent = (ms: number, act: () => void): void => {
      const check = (): void => {
        if (size === 0 && !process.stdin.readableEnded) act();
      };
      // After a stall, input that is already waiting is read before the verdict.
      if (!isNeeded) timers.push(setTimeout(() => setImmediate(check), ms));
    };
    if (isSocket) {
      ifSilent(SOCKET_PATIENCE_MS, () => {
        stderr.warn('stdin is open but silent, so it is left out. Add "-" to wait for it.');
        resolve();
      });
    } else {
      ifSilent(PIPE_NOTICE_MS, () => stderr.line("Waiting up to a minute for the piped input."));
      ifSilent(PIPE_PATIENCE_MS, () => reject(usageError(SILENT_PIPE)));
    }
    process.stdin.on("end", resolve).on("error", reject);
    process.stdin.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size <= MAX_PROMPT_LENGTH * 3) return;
      const limit = formatCount(MAX_PROMPT_LENGTH);
      reject(
        usageError(`The input is over ${limit} characters. Name its file in the prompt instead.`),
      );
    });
  }).finally(() => {
    for (const timer of timers) clearTimeout(timer);
    process.stdin.destroy();
  });

  const bytes = Buffer.concat(chunks);
  if (bytes.includes(0)) throw usageError("The input is binary or UTF-16. Pipe in UTF-8 text.");
  if (!isUtf8(bytes)) {
    stderr.warn("The input has bytes that are not UTF-8. They are replaced with U+FFFD.");
  }
  return new TextDecoder().decode(bytes);
}

function usageError(message: string): StitchworkError {
  return new StitchworkError("INVALID_ARGUMENT", message);
}
