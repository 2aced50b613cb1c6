// What a POSIX shell script would run, as far as that can be told without running it.
import {
  forEachChild,
  parse,
  type Redirection,
  type SyntaxNode,
  type Word,
  type WordPart,
} from "unbash";

const MAX_SCRIPT_LENGTH = 1_000_000;
const MAX_FOLDERS = 16;

/** One argument, without its quotes. */
export interface ShellWord {
  readonly text: string;
  /** A `pattern` has wildcards. What an `unknown` word becomes shows only when the script runs. */
  readonly form: "literal" | "pattern" | "unknown";
}

/** One program with its arguments. It has no words if it only sets a variable or redirects. */
export interface ShellCommand {
  readonly words: readonly ShellWord[];
  /** The names of the variables that are set for it. */
  readonly variables: readonly string[];
  /** The files that it is redirected from, and to. */
  readonly inputs: readonly ShellWord[];
  readonly outputs: readonly ShellWord[];
  /** Where it may run, as the ways there from the script's start. */
  readonly folders: readonly string[];
}

/** Every command of a script, those inside substitutions and loops included. */
export interface ShellScript {
  readonly commands: readonly ShellCommand[];
  /** `plain`: only lists, pipes and substitutions. `broken`: there may be commands that were not found. */
  readonly form: "plain" | "intricate" | "broken";
}

/** The syntax that does nothing but run the commands within it. */
const PLAIN = new Set<SyntaxNode["type"]>([
  "Script",
  "Statement",
  "CompoundList",
  "BraceGroup",
  "If",
  "Elif",
  "Negation",
  "Time",
  "Word",
  "Literal",
  "Glob",
  "SingleQuoted",
  "DoubleQuoted",
  "AnsiCQuoted",
  "SimpleExpansion",
  "BraceExpansion",
  "CommandExpansion",
  "ProcessSubstitution",
  "Assignment",
  "Redirect",
  "FileDescriptor",
  "HereString",
  "HereDoc",
  "HereDocDelimiter",
  "HereDocBody",
  "Command",
  "Redirected",
  "AndOr",
  "Pipeline",
  "Subshell",
]);

export function parseShell(script: string): ShellScript {
  if (script.length > MAX_SCRIPT_LENGTH) return { commands: [], form: "broken" };
  const walk = new ScriptWalk();
  walk.visit(parse(script), [""]);
  return walk;
}

class ScriptWalk implements ShellScript {
  readonly commands: ShellCommand[] = [];
  form: ShellScript["form"] = "plain";

  /** Takes in a node that starts in one of these folders, and gives those in which it may end. */
  visit(node: SyntaxNode, folders: readonly string[]): readonly string[] {
    if (node.type === "Script" && node.errors?.length) this.form = "broken";
    if (!isPlain(node)) this.#doubt();
    if (node.type === "AndOr") return this.#visitList(node, folders);

    let now = folders;
    if (node.type === "Command") this.#add(node, folders);
    if (node.type === "Redirected") {
      this.commands.push({ words: [], variables: [], ...redirected(node.redirects), folders });
    }
    // A `cd` may fail, or be in a subshell, so what follows may run in either place.
    forEachChild(node, (child) => void (now = this.#union(now, this.visit(child, now))));
    if (node.type === "Subshell" || node.type === "CommandExpansion") return folders;
    return node.type === "Command" ? (this.#afterCd(node, folders) ?? folders) : now;
  }

  /** After `&&`, the `cd` before it has succeeded. */
  #visitList(
    node: Extract<SyntaxNode, { type: "AndOr" }>,
    folders: readonly string[],
  ): readonly string[] {
    let [now, seen] = [folders, folders];
    for (const [index, command] of node.commands.entries()) {
      const isAlternative = node.operators[index - 1] === "||";
      now = this.visit(command, isAlternative ? seen : now);
      seen = this.#union(seen, now);
      if (isAlternative) now = seen;
    }
    return seen;
  }

  #add(node: Extract<SyntaxNode, { type: "Command" }>, folders: readonly string[]): void {
    const args = node.args.map((arg): ShellWord =>
      arg.type === "Word" ? wordOf(arg) : { text: arg.text, form: "unknown" },
    );
    this.commands.push({
      words: node.name ? [wordOf(node.name), ...args] : [],
      variables: node.prefix.flatMap((item) => (item.type === "Assignment" ? item.name : [])),
      ...redirected(node.redirects),
      folders,
    });
  }

  #afterCd(
    { name, args }: Extract<SyntaxNode, { type: "Command" }>,
    folders: readonly string[],
  ): string[] | undefined {
    if (name?.value !== "cd") return undefined;
    const target = args.length === 1 && args[0]?.type === "Word" ? wordOf(args[0]) : undefined;
    if (target?.form !== "literal" || target.text.startsWith("-")) {
      this.#doubt();
      return undefined;
    }
    return folders.map((folder) =>
      /^[/~]/.test(target.text) ? `${target.text}/` : `${folder}${target.text}/`,
    );
  }

  #union(some: readonly string[], others: readonly string[]): readonly string[] {
    if (some === others) return some;
    const all = [...new Set([...some, ...others])];
    if (all.length > MAX_FOLDERS) this.#doubt();
    return all.slice(0, MAX_FOLDERS);
  }

  #doubt(): void {
    if (this.form === "plain") this.form = "intricate";
  }
}

function isPlain(node: SyntaxNode): boolean {
  if (node.type === "ParameterExpansion") return /^\$\{\w+\}$/.test(node.text);
  if (node.type === "Statement") return !node.background;
  return PLAIN.has(node.type);
}

function redirected(redirects: readonly Redirection[]): Pick<ShellCommand, "inputs" | "outputs"> {
  const [inputs, outputs]: [ShellWord[], ShellWord[]] = [[], []];
  for (const redirect of redirects) {
    if (redirect.type !== "Redirect" || !redirect.target) continue;
    const target = wordOf(redirect.target);
    const isDescriptor = redirect.operator.endsWith("&") && /^(\d+|-)$/.test(target.text);
    if (!isDescriptor && !/^\/dev\/(null|stdout|stderr)$/.test(target.text)) {
      (redirect.operator === "<" ? inputs : outputs).push(target);
    }
  }
  return { inputs, outputs };
}

function wordOf({ value: text, parts = [], text: source }: Word): ShellWord {
  // zsh turns "=ls" into the program's path.
  if (/^=\w/.test(source) || !parts.every(isKnown)) return { text, form: "unknown" };
  if (!parts.some(({ type }) => type === "Glob")) return { text, form: "literal" };
  const hasQuotedWildcard = parts.some(
    (part) => part.type !== "Glob" && /[*?[\]{}\\]/.test(part.text),
  );
  return { text, form: hasQuotedWildcard ? "unknown" : "pattern" };
}

function isKnown(part: WordPart): boolean {
  if (part.type === "DoubleQuoted") return part.parts.every(isKnown);
  if (part.type === "Glob") return part.parts?.every(isKnown) ?? true;
  return part.type === "Literal" || part.type === "SingleQuoted";
}
