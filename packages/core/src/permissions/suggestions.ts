// The words with which people are told what would allow an action, and what their yes would cover.
import { relative } from "node:path";

import { isInside } from "../base/paths.ts";
import { shellQuote } from "../kit/shell.ts";
import type { ToolAction } from "../model/action.ts";
import { escapeGlob, hasOnlyHarmlessVariables } from "./matching.ts";
import { destinationsOf } from "./modes.ts";
import type { Part } from "./parts.ts";
import { hostsOf } from "./policies.ts";

const MAX_RULES = 4;
const MAX_RULE_LENGTH = 200;

/** The rules that would approve these parts of an action and no more. Undefined if some have none. */
export function narrowestRules(
  parts: readonly Part[],
  action: ToolAction,
  cwd: string,
): string[] | undefined {
  const runs = new Set(
    parts.filter(({ access }) => access === "run").map(({ command }) => command),
  );
  // A rule for a command covers what it reads.
  const rest = parts.filter(
    ({ access, command }) =>
      access === "run" || access === "write" || !command || !runs.has(command),
  );
  const rules = [...new Set(rest.map((part) => ruleFor(part, action, cwd)))];
  const isUsable = (rule: string | undefined): rule is string =>
    rule !== undefined && rule.length <= MAX_RULE_LENGTH && !rule.includes("\n");
  return rules.length > 0 && rules.length <= MAX_RULES && rules.every(isUsable) ? rules : undefined;
}

function ruleFor(
  { access, command, path = "~" }: Part,
  action: ToolAction,
  cwd: string,
): string | undefined {
  if (access === "use") {
    const [host, ...others] = action.kind === "fetch" ? hostsOf(action) : [];
    return host && others.length === 0 ? `WebFetch(domain:${host})` : action.name;
  }
  if (access === "run") {
    const isExact =
      command?.words.length &&
      hasOnlyHarmlessVariables(command) &&
      command.words.every(({ text, form }) => form === "literal" && !/[*']/.test(text));
    return isExact
      ? `Bash(${command.words.map(({ text }) => (/^[^\s"]+$/.test(text) ? text : shellQuote(text))).join(" ")})`
      : undefined;
  }
  const [file] = destinationsOf(path) ?? [];
  if (file === undefined) return undefined;
  const spelt = isInside(cwd, file) ? `./${relative(cwd, file)}` : `/${file}`;
  return `${access === "write" ? "Edit" : "Read"}(${escapeGlob(spelt)})`;
}
