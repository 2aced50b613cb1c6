import { join } from "node:path";

import {
  type Host,
  type PlannedWork,
  projectFolders,
  type ProjectSetup,
} from "@stitchwork/core/adapter";

import { readJson, readState, type State } from "./cli.ts";
import { ProjectInstructions } from "./instructions.ts";

export async function projectSetup(
  { cwd, trusted }: PlannedWork,
  host: Host,
): Promise<ProjectSetup> {
  const instructions = new ProjectInstructions(cwd, host);
  await instructions.atStart();
  const { projects, ...user } = readState(host);
  const ofProject = projectFolders(cwd).flatMap((folder) => [
    projects?.[folder],
    readJson(join(folder, ".mcp.json")) as State,
  ]);
  return {
    instructions: instructions.found.files,
    mcpServers: [user, ...(trusted ? ofProject : [])].flatMap((each) =>
      Object.keys(each?.mcpServers ?? {}),
    ),
  };
}
