import { join } from "node:path";

import { onTestFinished } from "vitest";

import { Workspace } from "../../packages/cli/fixtures/workspace.ts";
import { type AgentId, AGENTS, DIALECTS } from "./fleet.ts";
import { createSandbox, type Sandbox } from "./sandbox.ts";

/** A user of the command who has only these agents. */
export async function newUser(
  ...agents: AgentId[]
): Promise<{ sandbox: Sandbox; space: Workspace }> {
  const sandbox = await createSandbox(agents.map((id) => DIALECTS[id]()));
  onTestFinished(() => sandbox.close());
  const settings = AGENTS.map((id) => [
    id,
    agents.includes(id) ? { model: sandbox.model(id).model } : { binary: "not-installed" },
  ]);
  const space = new Workspace({ agents: Object.fromEntries(settings) });
  Object.assign(space.env, sandbox.env, { STITCHWORK_HOME: join(space.root, "home/.stitchwork") });
  return { sandbox, space };
}
