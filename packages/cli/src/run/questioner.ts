import { closeSync, openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";

import type {
  PermissionDecision,
  PermissionHandler,
  PermissionOutcome,
  PermissionRequest,
  Question,
} from "@stitchwork/core";

import { stderr } from "../terminal/output.ts";
import { reveal } from "../terminal/text.ts";
import type { Progress } from "./progress.ts";

/** The keyboard itself, because stdin may have carried the prompt. */
const KEYBOARD = process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty";
const MAX_DETAIL_LINES = 40;

const OUTCOMES = new Map<string, PermissionOutcome>([
  ["y", "allow_once"],
  ["yes", "allow_once"],
  ["a", "allow_always"],
  ["always", "allow_always"],
  ["", "reject_once"],
  ["n", "reject_once"],
  ["no", "reject_once"],
]);

/** Keeps allow rules for later runs, and gives the file that they are in. */
export type SaveRules = (rules: readonly string[]) => string;

/** Puts an agent's requests to the person at the terminal, one at a time. */
export class Questioner {
  readonly #progress: Progress;
  readonly #save: SaveRules;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(progress: Progress, save: SaveRules) {
    this.#save = save;
    this.#progress = progress;
  }

  /** Undefined when there is no keyboard, so that nobody can be asked. */
  static open(progress: Progress, save: SaveRules): Questioner | undefined {
    try {
      closeSync(openSync(KEYBOARD, "r"));
      return new Questioner(progress, save);
    } catch {
      return undefined;
    }
  }

  readonly ask: PermissionHandler = (request, { signal }) => {
    const answer = this.#queue.then(async () => {
      if (signal.aborted) return false;
      this.#progress.pause();
      try {
        return await decide(request, signal, this.#save);
      } catch {
        // The request has lapsed, or the user has ended the input with Ctrl-D.
        stderr.line();
        return false;
      } finally {
        this.#progress.resume();
      }
    });
    this.#queue = answer;
    return answer;
  };
}

async function decide(
  request: PermissionRequest,
  signal: AbortSignal,
  save: SaveRules,
): Promise<PermissionDecision> {
  const mark = `${stderr.paint("yellow", "?")} ${request.agent}`;
  if (request.questions) {
    const answers: string[][] = [];
    for (const question of request.questions) {
      stderr.line(`${mark} asks: ${stderr.paint("bold", reveal(question.question))}`);
      answers.push(await choose(question, signal));
    }
    return answers.some((chosen) => chosen.length > 0) && { answers };
  }

  const details = detailsOf(request);
  const verb = request.kind === "execute" ? "asks to run" : "asks for";
  stderr.line(`${mark} ${verb}: ${stderr.paint("bold", reveal(request.title))}`);
  for (const line of details.slice(0, MAX_DETAIL_LINES)) stderr.line(line);
  const hidden = details.slice(MAX_DETAIL_LINES);
  const more = hidden.length > 0 ? `, [m] ${hidden.length} more lines` : "";
  const { always = "this", rules } = request;
  stderr.line(stderr.paint("dim", `  [a] allows ${reveal(always)} for the rest of this run.`));
  if (rules) {
    stderr.line(
      stderr.paint("dim", `  [s] also saves ${reveal(rules.join(" and "))} for this project.`),
    );
  }
  for (;;) {
    const typed = await readLine(
      `  Allow? [y]es, [a]lways${rules ? ", [s]ave" : ""}, [N]o, no with a [r]eason${more}: `,
      signal,
    );
    const choice = typed.toLowerCase();
    const outcome = OUTCOMES.get(choice);
    if (outcome) return outcome;
    if (choice === "m") stderr.line(hidden.join("\n"));
    if (choice === "r") {
      const refuse = await readLine("  Tell the agent why: ", signal);
      return refuse === "" ? false : { refuse };
    }
    if (choice === "s" && rules) {
      stderr.line(stderr.paint("dim", `  Saved in ${save(rules)}`));
      return "allow_always";
    }
  }
}

function detailsOf({ kind, title, paths = [], diff, input }: PermissionRequest): string[] {
  const files = paths.filter((path) => !title.includes(path));
  const saysAll = kind === "execute" || paths.length > 0 || input === undefined;
  const body = diff ?? (saysAll ? "" : JSON.stringify(input, null, 2));
  const lines = reveal([...files, body].join("\n").trimEnd()).split("\n");
  return lines.filter(Boolean).map((line) => {
    if (line.startsWith("+")) return `  ${stderr.paint("green", line)}`;
    return `  ${stderr.paint(line.startsWith("-") ? "red" : "dim", line)}`;
  });
}

async function choose(
  { options, descriptions, multiple }: Question,
  signal: AbortSignal,
): Promise<string[]> {
  for (const [index, option] of options.entries()) {
    const words = descriptions?.[index] ? `${option}: ${descriptions[index]}` : option;
    stderr.line(`  ${index + 1}. ${reveal(words)}`);
  }
  const numbers = multiple ? "Numbers, or your own answer" : "A number, or your own answer";
  const typed = await readLine(`  ${options.length > 0 ? numbers : "Your answer"}: `, signal);
  if (typed === "") return [];
  const chosen = typed.split(/[\s,]+/).map((word) => options[Number(word) - 1]);
  const isChoice = multiple || chosen.length === 1;
  return isChoice && chosen.every((option) => option !== undefined) ? chosen : [typed];
}

/** The terminal stays in its usual mode, so that it edits the line and Ctrl-C is still a signal. */
async function readLine(prompt: string, signal: AbortSignal): Promise<string> {
  const input = new ReadStream(openSync(KEYBOARD, "r"));
  const reader = createInterface({ input, output: process.stderr, terminal: false });
  try {
    return await new Promise<string>((resolve, reject) => {
      reader.on("error", reject).on("close", () => reject(new Error("The input has ended.")));
      reader.question(prompt, { signal }).then((line) => resolve(line.trim()), reject);
    });
  } finally {
    reader.close();
    input.destroy();
  }
}
