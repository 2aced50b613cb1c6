// Whether a rule is about a command, a path or a tool.
import { basename, resolve } from "node:path";

import picomatch from "picomatch";

import { resolveLinks } from "../base/paths.ts";
import type { ShellCommand, ShellWord } from "../kit/shell-script.ts";
import { isChange, type ToolAction } from "../model/action.ts";

/** Variables that a command may be given and still be the one that a rule allows. */
const HARMLESS_VARIABLE =
  /^(CI|NODE_ENV|NO_COLOR|FORCE_COLOR|LANG|LC_\w+|TZ|TERM|DEBUG|RUST_(LOG|BACKTRACE))$/;
/** Stands for a word that cannot be known, which only a wildcard matches. */
const UNKNOWN = "\uffff";

export function hasOnlyHarmlessVariables({ variables }: ShellCommand): boolean {
  return variables.every((name) => HARMLESS_VARIABLE.test(name));
}

/** Whether a rule with no brackets names the whole of an action. */
export function namesAction(rule: string, action: ToolAction, isScript: boolean): boolean {
  const { kind, name, title, mcpServer } = action;
  const wanted = rule.toLowerCase();
  const firstWord = isScript ? "*" : (title.trim().split(/\s/, 1)[0] ?? "");
  if (["*", kind, name, title.trim(), firstWord].some((each) => each.toLowerCase() === wanted)) {
    return true;
  }
  if (mcpServer === undefined) {
    // These names mean the same on every agent.
    const isFamiliar = { bash: isScript, edit: isChange(kind), webfetch: kind === "fetch" };
    return Object.entries(isFamiliar).some(([familiar, fits]) => fits && familiar === wanted);
  }

  // Each vendor joins a server's name to a tool's in its own way.
  const server = `mcp__${mcpServer}`.toLowerCase();
  if (wanted === server || wanted === `${server}__*`) return true;
  const tool = name.toLowerCase().replace(/^mcp_+/, "");
  const own = tool.startsWith(`${mcpServer.toLowerCase()}_`)
    ? tool.slice(mcpServer.length).replace(/^_+/, "")
    : tool;
  return wanted === `${server}__${own}`;
}

/** Whether an allow rule spells out this very command. A lone word allows that program. */
export function allowsCommand(
  rule: string,
  command: ShellCommand,
  { isBare = false } = {},
): boolean {
  const wanted = wordsOf(rule);
  const isProgram = isBare && wanted.length === 1;
  const given = [
    ...command.variables.filter((name) => !HARMLESS_VARIABLE.test(name)).map(() => UNKNOWN),
    ...command.words.map(({ text, form }) => (form === "unknown" ? UNKNOWN : text)),
  ];
  return (
    given.length > 0 &&
    (isProgram ? patternOf([...wanted, "*"]) : patternOf(wanted, "s")).test(given.join("\0"))
  );
}

/**
 * Whether a deny rule covers a command: a longer one too, with its options in any order, and with
 * options of the program's own before the rule's words.
 */
export function coversCommand(rule: string, [program, ...args]: readonly ShellWord[]): boolean {
  const [name = "", ...wanted] = wordsOf(rule);
  if (!program) return false;
  const texts = [basename(program.text), ...args.map(({ text }) => text)];
  if (patternOf([name, ...wanted, "*"]).test(texts.join("\0"))) return true;

  const isProgram = fits(basename(name), { ...program, text: basename(program.text) });
  // A command of which nothing is known is not taken for every command.
  if (
    !isProgram ||
    (program.form !== "literal" && !args.some(({ text }) => wanted.includes(text)))
  ) {
    return false;
  }
  const given = new Set(args.flatMap(({ text }) => optionsIn(text)));
  return (
    wanted.flatMap(optionsIn).every((option) => given.has(option)) &&
    startsWith(
      args,
      wanted.filter((word) => !word.startsWith("-") && word !== "*"),
    )
  );
}

/** A test for the paths that a rule names, with all that is below them. It is written as in .gitignore. */
export function pathMatcher(
  rule: string,
  folder: string,
  home: string,
  { isLoose = false } = {},
): (path: string) => boolean {
  const globs = globsOf(rule, folder, home).flatMap((glob) => [glob, `${glob}/**`]);
  const isMatch = picomatch(globs, {
    dot: true,
    nocase: isLoose,
    noextglob: true,
    nonegate: true,
    windows: process.platform === "win32",
  });
  return (path) => isMatch(path);
}

/** The files and folders, free of wildcards, in which all that a path rule names lies. */
export function placesOf(rule: string, folder: string, home: string): string[] {
  return anchoredAt(rule, folder, home).map(([place]) => place);
}

function globsOf(rule: string, folder: string, home: string): string[] {
  return anchoredAt(rule, folder, home).flatMap(([place, rest]) =>
    [place, realOrSame(place)].map(
      (each) =>
        escapeGlob(each.replaceAll("\\", "/").replace(/\/$/, "")) + rest.replace(/[()]/g, "\\$&"),
    ),
  );
}

function anchoredAt(rule: string, folder: string, home: string): [place: string, rest: string][] {
  const text = rule.replace(/(?<=.)\/(\*\*)?$/, "");
  const split = (base: string, path: string): [string, string] => {
    const wild = path.search(/(^|\/)[^/]*(?<!\\)[*?{[]/);
    const fixed = wild < 0 ? path : path.slice(0, wild);
    return [
      resolve(base, fixed.replaceAll(/\\(?=[^\w\s.-])/g, "")),
      wild < 0 ? "" : path.slice(wild).replace(/^\/?/, "/"),
    ];
  };
  if (text.startsWith("//")) return [split("/", text.slice(2))];
  if (/^~(\/|$)/.test(text)) return [split(home, text.slice(2))];
  // Claude Code means the project by one slash, and everyone else the top of the disk.
  if (text.startsWith("/")) return [split("/", text.slice(1)), split(folder, text.slice(1))];
  return [split(folder, rule.replace(/\/$/, "").includes("/") ? text : `**/${text}`)];
}

export function escapeGlob(path: string): string {
  return path.replaceAll(/[*?{}()[\]!+@|]/g, "\\$&");
}

function realOrSame(path: string): string {
  try {
    return resolveLinks("/", path);
  } catch {
    return path;
  }
}

function wordsOf(rule: string): string[] {
  return (rule.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) =>
    word.replaceAll(/"([^"]*)"|'([^']*)'/g, "$1$2"),
  );
}

/** A star stands for any text, and a last one also for none. */
function patternOf(words: readonly string[], flags = "is"): RegExp {
  const source = words
    .join("\0")
    .replaceAll(/[^\w\0*]/g, (mark) => (mark < "\x80" ? `\\${mark}` : mark))
    .replace(/(\0\*)+$/, "(\0*)?")
    .replaceAll(/\*+/g, ".*");
  return new RegExp(`^${source}$`, flags);
}

function fits(wanted: string, { text, form }: ShellWord): boolean {
  return form === "unknown" || patternOf([wanted]).test(text);
}

/** `-rf` is `-r` and `-f`. */
function optionsIn(word: string): string[] {
  if (word.startsWith("--")) return word.split("=", 1);
  return word.startsWith("-") ? word.slice(1).split("") : [];
}

/** Whether the operands start with these words. What follows an option may be its value. */
function startsWith(args: readonly ShellWord[], wanted: readonly string[]): boolean {
  let [found, mayBeValue] = [0, false];
  for (const arg of args) {
    const next = wanted[found];
    const isOption = arg.text.startsWith("-");
    if (next === undefined) break;
    if (!isOption && fits(next, arg)) found++;
    else if (!isOption && !mayBeValue) return false;
    mayBeValue = isOption;
  }
  return found === wanted.length;
}
