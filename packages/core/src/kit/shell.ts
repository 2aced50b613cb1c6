import { existsSync } from "node:fs";
import { isAbsolute, join, sep } from "node:path";

import type { ToolAction } from "../model/action.ts";

const MAX_SCRIPT_LENGTH = 100_000;
const WORD_PART = /[\p{L}\p{N}_@%+=:,./*?^-]|'[^']*'|"(?:[^"\\$`]|\\.|\$(?="))*"|\\[^\n]/gsu;
const TOKEN = new RegExp(
  String.raw`[ \t]*(?:(?<join>&&|\|\||[|;\n]|$)|2>(?:&1|/dev/null)(?![^\s|;])|(?<word>(?:${WORD_PART.source}|(?<=\w)~)+))`,
  "gysu",
);

/** Where a command runs: the conversation's folder, and the shell's if that is another. */
export interface ShellPlace {
  readonly cwd?: string;
  readonly folder?: string;
}

type Check = (args: readonly string[]) => boolean;

const always: Check = () => true;

function without(option: RegExp): Check {
  return (args) => !args.some((arg) => option.test(arg));
}

/** Programs that only read, whatever their arguments. */
const HARMLESS = ["cat", "cut", "echo", "head", "ls", "nl", "pwd", "stat", "tail", "wc"];

/** Programs that only read, given a check of their arguments. */
const READERS = new Map<string, Check>([
  ...HARMLESS.map((name) => [name, always] as const),
  ["grep", without(/^(-\w*[RS]|--der)/)],
  ["rg", without(/^(-\w*L|--(pre|hostname-bin|follow)(=|$))/)],
  ["find", without(/^-(exec|ok|delete|fprint|fls|follow|L)/)],
  ["sort", without(/^-(?![nrufhV]+$)/)],
  [
    "sed",
    ([quiet, script = "", ...files]) =>
      quiet === "-n" && /^\d+(,(\d+|\$))?p$/.test(script) && without(/^-/)(files),
  ],
  [
    "git",
    ([action = "", ...rest]) =>
      /^(status|diff|log|show|blame|ls-files|rev-parse)$/.test(action) &&
      without(/^--(ou|ext|he|show-s)/)(rest),
  ],
]);

/**
 * The words of each command in a POSIX shell script. It is undefined for a script with anything
 * beyond quotes, wildcards, pipes and lists, such as a redirection or a substitution.
 */
export function splitShellScript(script: string): string[][] | undefined {
  return rawCommands(script)?.map((words) => words.map(unquote));
}

/**
 * Describes a shell command as a tool action. Some agents have no other way to read or search, so
 * a script that provably only reads is a `read`. It runs in `folder`, by default the `cwd`.
 */
export function shellAction(
  name: string,
  script: string,
  { cwd, folder = cwd }: ShellPlace = {},
): ToolAction {
  // Any other folder can pose as a bare repository, whose config names programs to run.
  const gitIsSafe = cwd !== undefined && folder === cwd && existsSync(join(cwd, ".git"));
  const commands = rawCommands(script);
  if (!commands?.length || !commands.every((words) => onlyReads(words, gitIsSafe))) {
    return { kind: "execute", name, title: script };
  }
  const away = folder === cwd ? undefined : folder;
  const paths = commands
    .flatMap((words) => filesOf(words.map(unquote)))
    .map((path) => (away && !isAbsolute(path) ? away + sep + path : path));
  return { kind: "read", name, title: script, paths: away ? [away, ...paths] : paths };
}

function rawCommands(script: string): string[][] | undefined {
  if (script.length > MAX_SCRIPT_LENGTH) return undefined;
  const commands: string[][] = [[]];
  let end = 0;
  for (const { 0: text, groups } of script.matchAll(TOKEN)) {
    end += text.length;
    if (groups?.word) commands.at(-1)?.push(groups.word);
    else if (groups?.join) commands.push([]);
  }
  return end === script.length ? commands.filter((words) => words.length > 0) : undefined;
}

function unquote(word: string): string {
  return word.replaceAll(WORD_PART, (part) => {
    if (part.startsWith("'")) return part.slice(1, -1);
    if (!part.startsWith('"')) return part.replace(/^\\/, "");
    return part.slice(1, -1).replaceAll(/\\(?:\n|([$`"\\]))/g, "$1");
  });
}

function onlyReads([program = "", ...args]: readonly string[], gitIsSafe: boolean): boolean {
  if (program === "git" && !gitIsSafe) return false;
  if (args.some((arg) => hasRiskyWildcard(program, arg))) return false;
  const words = args.map(unquote);
  return !hidesFile(words) && (READERS.get(program)?.(words) ?? false);
}

/** A wildcard can expand to an option, to "..", or to a link that leads out of the project. */
function hasRiskyWildcard(program: string, arg: string): boolean {
  const isWild = arg.match(WORD_PART)?.some((part) => /^[*?^]$/.test(part)) ?? false;
  if (!isWild || /^--(include|exclude|glob)=/.test(arg)) return false;
  return !/^(ls|wc)$/.test(program) || /(^|\/)\.(?!\/)/.test(unquote(arg));
}

/** Whether a file may be named in a way that `filesOf` would miss. */
function hidesFile(args: readonly string[]): boolean {
  const operands = args.includes("--") ? args.slice(args.indexOf("--") + 1) : [];
  const inOption = /^-(.*(\/|files0)|f.|-file=)/s;
  return args.some((arg) => inOption.test(arg)) || operands.some((arg) => arg.startsWith("-"));
}

/** The arguments that may name a file. */
function filesOf([program = "", ...args]: readonly string[]): string[] {
  if (program === "echo") return [];
  const takesScript = /^(grep|rg|sed|git)$/.test(program) && without(/^(-\w*[ef]|--(f|reg))/)(args);
  return args.filter((arg) => !/^-./s.test(arg)).slice(takesScript ? 1 : 0);
}
