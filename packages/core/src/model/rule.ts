/** A permission rule, as it is understood. */
export type Rule =
  | {
      /** No brackets: a tool, a kind of tool, or a command. */
      readonly about: "name";
      readonly text: string;
    }
  | { readonly about: "command" | "read" | "edit" | "domain"; readonly text: string };

/** The vendors' names for the tools that take something in brackets. */
const SUBJECTS: Readonly<Record<string, Rule["about"]>> = {
  bash: "command",
  shell: "command",
  run_shell_command: "command",
  read: "read",
  edit: "edit",
  write: "edit",
  webfetch: "domain",
};

const SPELLINGS =
  "Write a command such as `npm test *`, or Bash(npm test:*), Read(./.env), Edit(src/**) or WebFetch(domain:example.com)";

/** Reads a rule, or says why it could match nothing. */
export function parseRule(source: string): Rule | { readonly problem: string } {
  const text = source.trim();
  const [, tool, inside] = /^(\w+) ?\((.*)$/s.exec(text) ?? [];
  if (text === "") return { problem: "an empty rule matches nothing" };
  if (tool === undefined || inside === undefined) {
    return { about: "name", text: withWildcard(text) };
  }

  const about = Object.hasOwn(SUBJECTS, tool.toLowerCase())
    ? SUBJECTS[tool.toLowerCase()]
    : undefined;
  const subject = inside.endsWith(")") ? inside.slice(0, -1).trim() : "";
  const isValid =
    about === "domain"
      ? /^domain:[\w*.-]+$/.test(subject)
      : subject !== "" && !/^:|:\*\s/.test(subject);
  if (!about || !isValid) return { problem: `the rule ${text} can match nothing. ${SPELLINGS}` };
  if (about === "domain") return { about, text: subject.slice("domain:".length).toLowerCase() };
  return { about, text: about === "command" ? withWildcard(subject) : subject };
}

/** `npm test:*` is an older spelling of `npm test *`. */
function withWildcard(command: string): string {
  return command.replace(/:\*$/, " *");
}

/** A rule from a vendor's own settings. Only those that tighten are taken. */
export interface VendorRule {
  /** In Stitchwork's spelling. One that names a whole tool binds only that vendor's agent. */
  readonly rule: string;
  readonly effect: "deny" | "ask";
  /** Where it is written. */
  readonly file: string;
  /** What its paths are relative to. Default: the working folder. */
  readonly folder?: string;
  /** Rules of the same file that take precedence over it. */
  readonly except?: readonly string[];
}
