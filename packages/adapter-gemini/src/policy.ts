import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import {
  agentError,
  type ConversationOptions,
  type Host,
  messageOf,
  projectFiles,
  readProjectFile,
  supportFile,
} from "@stitchwork/core/adapter";
import { parse, stringify } from "smol-toml";

import type { Settings } from "./settings.ts";

/** A rule of Gemini's policy engine. Among equal priorities, the first match wins. */
type Rule = Readonly<Record<string, unknown>>;

/** Above every rule that Gemini derives from its settings, and below an administrator's. */
const TOP = 999;

/**
 * A subagent's requests never reach an ACP client, so its first write would hang the turn, and its
 * tokens go unreported. Leaving plan mode can switch asking off.
 */
const UNUSABLE_TOOLS = ["invoke_agent", "enter_plan_mode", "exit_plan_mode"];

/** Writes the policies under which Gemini asks before every tool, and returns their paths. */
export function writePolicies(
  settings: Settings,
  options: ConversationOptions,
  host: Host,
): string[] {
  // Gemini calls a server that is marked as trusted without asking, whatever the policy says.
  const unasked = Object.entries(settings.mcpServers).flatMap(([name, server]) =>
    server.trust && !options.allowsAll && !options.mcpServers.some((each) => each.name === name)
      ? [{ toolName: "*", mcpName: name, decision: "deny", priority: TOP }]
      : [],
  );
  const own = [
    { toolName: UNUSABLE_TOOLS, decision: "deny", priority: TOP },
    ...unasked,
    ...asking({ toolName: "*", priority: TOP - 1 }),
  ];
  // Several files, because one invalid rule makes Gemini skip the file that holds it.
  const files = [projectDenials(options.cwd), own, usersRules(settings)].filter(
    (rules) => rules.length > 0,
  );
  return files.map((rule) => supportFile(host, "gemini-policy.toml", stringify({ rule })));
}

/** The user's policy files. */
export function policyFiles({ policyPaths }: Pick<Settings, "policyPaths">): string[] {
  return policyPaths.filter(existsSync).flatMap((path) => {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path).filter((name) => name.endsWith(".toml"));
    return names.map((name) => join(path, name));
  });
}

/** The user's rules in their own order, lifted above ours: a denial stays, and an allowance asks. */
function usersRules(settings: Settings): Rule[] {
  return policyFiles(settings)
    .flatMap(readRules)
    .toSorted((a, b) => Number(b.priority) - Number(a.priority))
    .map((rule): Rule => ({ ...rule, priority: TOP }))
    .flatMap((rule) => (rule.decision === "deny" ? [rule] : asking(rule)));
}

/** A project's denials only tighten, so they need no trust. */
function projectDenials(cwd: string): Rule[] {
  return projectPolicyFiles(cwd)
    .flatMap(readRules)
    .filter(({ decision }) => decision === "deny")
    .map((rule) => ({ ...rule, priority: TOP }));
}

export function projectPolicyFiles(cwd: string): string[] {
  return policyFiles({ policyPaths: projectFiles(cwd, [".gemini/policies"]) }).filter(
    (file) => readProjectFile(cwd, file) !== undefined,
  );
}

/** Going on without a file's rules would drop its denials. */
export function readRules(file: string): Rule[] {
  try {
    return (parse(new TextDecoder().decode(readFileSync(file))).rule ?? []) as Rule[];
  } catch (error) {
    const message = `Fix or remove the Gemini policy ${file}: ${messageOf(error)}`;
    throw agentError({ kind: "unavailable", message });
  }
}

function asking(rule: Rule): Rule[] {
  const ask = { ...rule, decision: "ask_user" };
  // Under a rule with no pattern, Gemini runs the commands that it holds to be safe unasked.
  const hasPattern = rule.argsPattern ?? rule.commandPrefix ?? rule.commandRegex;
  return hasPattern ? [ask] : [{ ...ask, argsPattern: "." }, ask];
}
