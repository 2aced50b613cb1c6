// Reads one instruction file as Claude Code does.
import { Lexer, type MarkedToken, type Token } from "marked";
import picomatch from "picomatch";
import { parseDocument } from "yaml";

const FRONT_MATTER = /^---[ \t]*\r?\n(.*?)^---[ \t]*\r?$/ms;
const COMMENT = /<!--.*?-->/gs;
const IMPORT = /(?<=(?:^|\s)@)(?:[^\s\\]|\\ )+/g;

/** What an instruction file holds. */
export interface InstructionFile {
  /** Without its front matter, and the comments that stand by themselves. */
  readonly text: string;
  /** The paths that it names as `@path`, outside code and comments. */
  readonly imports: readonly string[];
  /** For a rule, the files that it is about. With none, it always applies. */
  readonly paths: readonly string[];
}

export function parseInstructions(source: string): InstructionFile {
  const head = source.startsWith("---") ? FRONT_MATTER.exec(source) : null;
  const tokens = new Lexer({ gfm: false }).lex(source.slice(head?.[0].length ?? 0));
  const text = tokens
    .map((token) => (isComment(token) ? token.raw.replaceAll(COMMENT, "") : token.raw))
    .join("");
  return { text, imports: tokens.flatMap(importsOf), paths: head ? pathsOf(head[1] ?? "") : [] };
}

/** Whether one of the user's `claudeMdExcludes` names a file. */
export function isExcluded(file: string, globs: readonly string[]): boolean {
  return picomatch.isMatch(file, [...globs], { dot: true });
}

/** Matches as .gitignore does: a name with no folder at any depth, and a folder with all that it holds. */
export function matches(path: string, patterns: readonly string[]): boolean {
  const globs = patterns.map((each) =>
    each.includes("/") ? each.replace(/^\//, "") : `**/${each}`,
  );
  return picomatch.isMatch(
    path,
    globs.flatMap((glob) => [glob, `${glob}/**`]),
    { dot: true },
  );
}

function isComment({ type, raw }: Token): boolean {
  return type === "html" && raw.trimStart().startsWith("<!--");
}

function importsOf(given: Token): string[] {
  const token = given as MarkedToken;
  if (token.type === "list") return token.items.flatMap(importsOf);
  if ("tokens" in token && token.tokens) return token.tokens.flatMap(importsOf);
  if (token.type !== "text" && !isComment(token)) return [];
  const words = token.raw.replaceAll(COMMENT, "").match(IMPORT) ?? [];
  return words
    .map((word) => word.replace(/#.*/, "").replaceAll("\\ ", " "))
    .flatMap((path) => [path, path.replace(/[.,;:!?)]+$/, "")]);
}

function pathsOf(frontMatter: string): string[] {
  // A bare glob, such as *.ts, is no valid YAML, but people write it.
  const quoted = frontMatter.replaceAll(/^(paths:|\s*-) +([*{].*?)\s*$/gm, '$1 "$2"');
  const { paths = [] } = (parseDocument(quoted).toJS() ?? {}) as { paths?: unknown };
  const globs = [paths]
    .flat()
    .filter((each) => typeof each === "string")
    .flatMap((list) => list.split(/,(?![^{]*\})/))
    .map((glob) => glob.trim().replace(/\/(\*\*)?$/, ""))
    .filter(Boolean);
  return globs.every((glob) => glob === "**") ? [] : globs;
}
