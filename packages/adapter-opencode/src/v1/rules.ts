import type { ConversationOptions } from "@stitchwork/core/adapter";

import { permissionFor } from "../tools.ts";
import type { Agent, Rule } from "./api.ts";

/** Matches every tool, as "*" does, but replaces no key of the user's and so comes after them all. */
export const ASK_MARKER = "**";

export const STRUCTURED_OUTPUT_TOOL = "StructuredOutput";

/** Permissions under which nothing is changed or run. */
const HARMLESS = new Set(["read", "glob", "grep", "list", "external_directory", "todowrite"]);

/** Rules under which a session asks before every tool, and still denies what the user denies. */
export function sessionRules(
  agent: Agent | undefined,
  agents: readonly Agent[],
  mcpServers: readonly string[],
  options: ConversationOptions,
): Rule[] {
  const users = (agent?.permission ?? [])
    .filter(({ permission }) => permission !== ASK_MARKER)
    .map((each): Rule => (each.action === "allow" ? { ...each, action: "ask" } : each));
  const given = options.mcpServers.map(({ name }) => name);
  const inherited = options.inheritMcpServers ? [] : mcpServers;
  const unwanted = inherited.filter((name) => !given.includes(name));
  return [
    rule("*", "ask"),
    ...(options.allowedTools ? onlyAllowed(users, options.allowedTools, given) : users),
    ...unwanted.map((name) => rule(`${name}_*`, "deny")),
    ...unruly(agents, options).map(({ name }) => rule("task", "deny", name)),
    rule(STRUCTURED_OUTPUT_TOOL, "allow"),
  ];
}

function onlyAllowed(users: Rule[], tools: readonly string[], servers: string[]): Rule[] {
  const names = tools.flatMap((tool) => [tool, tool.toLowerCase()]);
  const allowed = new Set([
    ...names.map(permissionFor),
    ...servers.map((server) => `${server}_*`),
    "external_directory",
  ]);
  const rulesFor = (name: string): Rule[] =>
    users
      .filter(({ permission }) => permission === "*" || permission === name)
      .map((each) => ({ ...each, permission: name }));
  return [rule("*", "deny"), ...[...allowed].flatMap(rulesFor)];
}

/** The subagents whose own config lets them act unasked. No rule of ours can come after it. */
function unruly(
  agents: readonly Agent[],
  { allowsAll, allowedTools }: ConversationOptions,
): Agent[] {
  const hasSubagents =
    allowedTools?.some((tool) => permissionFor(tool.toLowerCase()) === "task") ?? true;
  if (allowsAll || !hasSubagents) return [];
  return agents.filter(({ permission: rules }) => {
    const own = rules.slice(rules.findLastIndex((each) => each.permission === ASK_MARKER) + 1);
    return own.some(({ permission, action }) => action === "allow" && !HARMLESS.has(permission));
  });
}

function rule(permission: string, action: Rule["action"], pattern = "*"): Rule {
  return { permission, pattern, action };
}
