/** What a tool does, in the Agent Client Protocol's terms. */
export type ToolKind =
  | "read"
  | "search"
  | "edit"
  | "delete"
  | "move"
  | "execute"
  | "fetch"
  | "think"
  | "other";

/** Something that an agent does, or asks to do. */
export interface ToolAction {
  kind: ToolKind;
  /** The vendor's name for the tool. */
  name: string;
  /** One line for people. For `execute`, the command. */
  title: string;
  /** Every file that the tool reads or changes: absolute, or relative to `cwd`. */
  paths?: string[];
  /** The MCP server that offers the tool. */
  mcpServer?: string;
  /** The tool's arguments, as the model gave them. */
  input?: unknown;
  /** The change, as lines that start with `+`, `-` or a space. */
  diff?: string;
}

/** A search through the content of files. */
export interface ContentSearch {
  /** A regular expression. An empty one matches every line. */
  readonly pattern: string;
  /** The files to which it is narrowed, even if git ignores them. */
  readonly globs?: readonly string[];
  /** True if it also looks into the files that git ignores. */
  readonly readsIgnored?: boolean;
}

/** What an adapter knows of an action beyond what people are shown. */
export interface ActionFacts {
  /** Where a command starts. Default: `cwd`. */
  readonly folder?: string;
  /** True if the adapter will run the command with the answer's `launcher`. */
  readonly canConfine?: boolean;
  /** True if the title may not be the very script that a POSIX shell will run. */
  readonly isOpaque?: boolean;
  /** Set for a tool that shows matching lines of the files below its paths. */
  readonly search?: ContentSearch;
}

/** A question from an agent to the user. */
export interface Question {
  question: string;
  options: string[];
  /** What each option means, in the same order. */
  descriptions?: string[];
  /** Whether more than one option may be chosen. */
  multiple?: boolean;
}

/** A question's options, from the form in which the vendors' CLIs give them. */
export function choicesOf(
  given: readonly { readonly label: string; readonly description?: string }[],
): Pick<Question, "options" | "descriptions"> {
  const options = given.map(({ label }) => label);
  const descriptions = given.map(({ description = "" }) => description);
  return descriptions.some(Boolean) ? { options, descriptions } : { options };
}

/** One item of an agent's plan or to-do list. */
export interface PlanStep {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

/** Whether a tool of this kind changes the files that it names. */
export function isChange(kind: ToolKind): boolean {
  return kind === "edit" || kind === "delete" || kind === "move";
}

/** Whether a tool of this kind may change files, or leave processes, that it does not name. */
export function isOpenEnded(kind: ToolKind): boolean {
  return kind === "execute" || kind === "other";
}
