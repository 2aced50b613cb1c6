import {
  type Host,
  type PlannedWork,
  projectFiles,
  type ProjectSetup,
  readProjectFile,
} from "@stitchwork/core/adapter";

import { parseConfig, readUserConfig } from "./account.ts";
import { projectInstructions } from "./instructions.ts";

export function projectSetup({ cwd, trusted }: PlannedWork, host: Host): ProjectSetup {
  const user = readUserConfig(host);
  const ofProject = projectFiles(cwd, trusted ? [".codex/config.toml"] : []).map((file) =>
    parseConfig(readProjectFile(cwd, file)),
  );
  return {
    instructions: projectInstructions(cwd, user).files,
    mcpServers: [user, ...ofProject].flatMap((config) => Object.keys(config.mcp_servers ?? {})),
  };
}
