// An action as the things that it does, each of which is judged by itself.
import { readdirSync } from "node:fs";
import { basename, isAbsolute, sep } from "node:path";

import picomatch from "picomatch";

import { parseShell, type ShellCommand, type ShellWord } from "../kit/shell-script.ts";
import {
  type ActionFacts,
  type ContentSearch,
  isChange,
  type ToolAction,
} from "../model/action.ts";
import { hasOnlyHarmlessVariables } from "./matching.ts";
import { readingOf } from "./shell/readers.ts";

const MAX_NESTING = 4;
const MAX_MATCHES = 10_000;
/** Programs whose arguments are another command, and those that take it as one text. */
const WRAPPER =
  /^(env|sudo|doas|command|builtin|exec|nohup|setsid|nice|time|timeout|stdbuf|xargs|find|watch|flock|npx|pnpx|bunx|busybox)$/;
const SHELL = /^((ba|z|da|k)?sh|eval)$/;
const FILE_CHANGER = /^(rm|rmdir|unlink|mv|tee|touch|truncate|chmod|mkdir)$/;

/** One thing that an action does. */
export interface Part {
  /**
   * `list` shows a file's name or size. `use` is a tool that is none of the others. `mention` and
   * `alter` are guesses at what a command does with its arguments, for deny rules alone.
   */
  readonly access: "list" | "read" | "write" | "run" | "use" | "mention" | "alter";
  /** Absolute or from `~`, with its `..` and its links as they were given. */
  readonly path?: string;
  readonly search?: ContentSearch;
  /** The command of a script that it belongs to. */
  readonly command?: ShellCommand;
  /** For `run`: the command only reads if a sandbox holds it, or if its repository's config is harmless. */
  readonly readsIf?: "confined" | "plain git";
}

export function partsOf(
  action: ToolAction,
  { folder, search, isOpaque }: ActionFacts,
  cwd: string,
): Part[] {
  const { kind, title, paths = [] } = action;
  // What an MCP server does is not bound by what it calls its tools.
  if (action.mcpServer !== undefined) return [{ access: "use" }];
  if (kind === "execute") return scriptParts(title, within(cwd, folder ?? "."), isOpaque);

  const isRead = kind === "read" || kind === "search";
  const files = (paths.length > 0 || !isRead ? paths : ["."]).map((path) => within(cwd, path));
  if (isRead) return files.map((path) => ({ access: "read", path, search }));
  if (isChange(kind) && files.length > 0) return files.map((path) => ({ access: "write", path }));
  return [{ access: "use" }, ...files.map((path): Part => ({ access: "mention", path }))];
}

/** Whether a script does nothing but read, wherever that may be. */
export function onlyReads(parts: readonly Part[]): boolean {
  return parts.every(({ access, readsIf }) => access !== "write" && (access !== "run" || readsIf));
}

/** A command's words, and those of each command that it may start in its turn. */
export function* commandsWithin(
  words: readonly ShellWord[],
  depth = 0,
): Iterable<readonly ShellWord[]> {
  const startsOthers = WRAPPER.test(basename(words[0]?.text ?? ""));
  for (let start = 0; start < (startsOthers ? Math.min(words.length, 32) : 1); start++) {
    const [program, ...args] = words.slice(start);
    yield words.slice(start);
    if (!program || !SHELL.test(basename(program.text)) || depth >= MAX_NESTING) continue;
    const texts = args.map(({ text }) => text);
    for (const script of program.text === "eval" ? [texts.join(" ")] : texts) {
      for (const command of parseShell(script).commands) {
        yield* commandsWithin(command.words, depth + 1);
      }
    }
  }
}

function scriptParts(script: string, start: string, isOpaque = false): Part[] {
  const { commands, form } = parseShell(script);
  const isCertain = form !== "broken" && !isOpaque;
  const parts: Part[] = commands.flatMap((command) =>
    command.folders.flatMap((way) =>
      commandParts(command, within(start, way || "."), isCertain).map((part) => ({
        ...part,
        command,
      })),
    ),
  );
  // With no command, no allow rule covers these.
  if (form === "broken" || (isOpaque && /[;&|<>`$(\n\r]/.test(script))) {
    parts.push({ access: "run" });
  } else if (form === "intricate") parts.push({ access: "run", readsIf: "confined" });
  return parts.length > 0 ? parts : [{ access: "run" }];
}

function commandParts(command: ShellCommand, folder: string, isCertain: boolean): Part[] {
  const { words, inputs, outputs } = command;
  const expanded = (some: readonly ShellWord[]): string[] =>
    some.flatMap((word) => expand(word, folder));
  const at = (
    access: Part["access"],
    paths: readonly string[] = [],
    search?: ContentSearch,
  ): Part[] => paths.map((path) => ({ access, path: within(folder, path), search }));
  const redirected = [...at("read", expanded(inputs)), ...at("write", expanded(outputs))];
  const isUnknown = (word: ShellWord): boolean =>
    word.form === "unknown" || (word.form === "pattern" && /\*\*|(^|\/)\.[*?[]/.test(word.text));
  // Where it reads or writes cannot be judged, so no rule for the command may vouch for that.
  if ([...inputs, ...outputs].some(isUnknown)) {
    redirected.push({ access: outputs.length > 0 ? "write" : "read", path: "~" });
  }

  const args = expanded(words);
  const isReadable = isCertain && outputs.length === 0 && words[0]?.form !== "pattern";
  const reading = isReadable && (words.length === 0 ? {} : readingOf(args));
  if (!reading) return [{ access: "run" }, ...redirected, ...guessedParts(words, folder)];

  const isOpenEnded =
    reading.isOpenEnded || words.some(isUnknown) || !hasOnlyHarmlessVariables(command);
  const readsIf = isOpenEnded ? "confined" : reading.usesGit && "plain git";
  // The shell may sort a wildcard's files otherwise, so that another is taken for the pattern.
  const matched = reading.files ? expanded(words.filter(({ form }) => form === "pattern")) : [];
  return [
    ...at("list", [".", ...(reading.names ?? [])]),
    ...at("read", [...new Set([...(reading.files ?? []), ...matched])], reading.search),
    ...redirected,
    ...(readsIf ? [{ access: "run", readsIf, path: folder } as const] : []),
  ];
}

function guessedParts(words: readonly ShellWord[], folder: string): Part[] {
  return [...commandsWithin(words)].flatMap(([program, ...rest]) => {
    const name = basename(program?.text ?? "");
    const args = rest.flatMap((word) => expand(word, folder));
    const paths = args
      .map((arg) => arg.replace(/^(--?[\w-]+=|[io]f=|@)/, ""))
      .filter((arg) => /^[^-\n][^\n]{0,1000}$/.test(arg));
    const changesAll =
      FILE_CHANGER.test(name) ||
      (name === "sed" && args.some((arg) => /^-(\w*i|-in-place)/.test(arg)));
    const altered = changesAll
      ? paths
      : paths.slice(-1).filter(() => name === "cp" || name === "ln");
    return [
      ...(name === "echo" || name === "printf" ? [] : paths).map((path): Part => ({
        access: "mention",
        path: within(folder, path),
      })),
      ...altered.map((path): Part => ({ access: "alter", path: within(folder, path) })),
    ];
  });
}

/** The words that the shell makes of one. Node's own glob would not look into a folder that is a link. */
function expand({ text, form }: ShellWord, folder: string): string[] {
  if (form !== "pattern") return [text];
  let matches = [""];
  for (const step of text.split(/(?<=\/)/)) {
    const name = step.replace(/\/$/, "");
    const isMatch =
      /[*?[]/.test(name) &&
      picomatch(name.replaceAll(/[()|+@]/g, "\\$&"), {
        noext: true,
        nonegate: true,
        noglobstar: true,
        posix: true,
      });
    // Past this there is no telling, and `~` is a path that is never within reach.
    if (matches.length > MAX_MATCHES) break;
    matches = matches.flatMap((way) =>
      isMatch
        ? namesIn(within(folder, way || "."))
            .filter((each) => isMatch(each))
            .map((each) => way + each + step.slice(name.length))
        : way + step,
    );
  }
  if (matches.length > MAX_MATCHES) return ["~"];
  return matches.length > 0 ? matches.sort() : [text];
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** Joined by hand, because normalising "link/.." would skip the link. */
function within(folder: string, path: string): string {
  if (isAbsolute(path) || path.startsWith("~")) return path;
  return path === "." ? folder : folder.replace(/[/\\]$/, "") + sep + path;
}
