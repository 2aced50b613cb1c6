import { relative } from "node:path";

import type { ProjectSetup } from "../adapter/adapter.ts";
import { nameSome } from "../base/format.ts";
import { readProjectFile } from "../kit/instructions.ts";
import type { Needs } from "./conversation-options.ts";
import { AgentRegistry } from "./registry.ts";

const MAX_NAMED = 5;
const NOTHING: ProjectSetup = { instructions: [], mcpServers: [] };

/** What of the project one agent had that the next one lacks, if anything. */
export async function describeLoss(
  registry: AgentRegistry,
  { settings: { cwd, isolation } }: Needs,
  from: string,
  to: string,
): Promise<string | undefined> {
  const trusted = registry.isTrusted(cwd);
  async function setupOf(id: string): Promise<ProjectSetup | undefined> {
    const adapter = registry.adapter(id);
    return registry
      .query(adapter, async (host) => adapter.projectSetup?.({ cwd, trusted }, host))
      .catch(() => undefined);
  }
  const [had = NOTHING, has] = await Promise.all([setupOf(from), setupOf(to)]);
  // Nothing is known of what such an agent reads.
  if (!has) return undefined;

  // A copy is as good as the file, and one that only imports others says nothing of its own.
  const textOf = (file: string): string =>
    (readProjectFile(cwd, file) ?? "").replaceAll(/^@\S+/gm, "").replaceAll(/\s+/g, " ").trim();
  const known = new Set(["", ...has.instructions.map(textOf)]);
  const files = had.instructions.filter((file) => !known.has(textOf(file)));
  const given = registry.settings.mcpServers.map(({ name }) => name);
  const hadServers = isolation?.inheritMcpServers === false ? [] : had.mcpServers;
  const servers = hadServers.filter((name) => ![...has.mcpServers, ...given].includes(name));
  const losses = [
    files.length > 0 &&
      `${to} does not read ${nameSome(
        files.map((file) => relative(cwd, file)),
        MAX_NAMED,
      )}, which ${from} did. Link or copy it to that agent's own file, such as AGENTS.md or GEMINI.md.`,
    servers.length > 0 &&
      `${to} lacks the MCP tools of ${nameSome(servers, MAX_NAMED)}. To give them to every agent, list them under mcpServers in the config.`,
  ];
  return losses.filter(Boolean).join(" ") || undefined;
}
