import { serveStdio } from "@stitchwork/acp-agent";
import { type Config, gatewayOptions, savedRules } from "@stitchwork/config";
import { createGateway, type Gateway } from "@stitchwork/core";
import { adoptLineage } from "@stitchwork/hub";

import manifest from "../../../../package.json" with { type: "json" };
import { catchInterruption, EXIT } from "../exit.ts";
import { journalForRun } from "../history/journals.ts";
import { type CommonFlags, configFor } from "../open-gateway.ts";
import { stderr } from "../terminal/output.ts";

interface Project {
  readonly config: Config;
  readonly gateway: Gateway;
}

/** `stitchwork acp`. Each folder that the editor names has its own config and history. */
export default async function acp(flags: CommonFlags): Promise<number> {
  adoptLineage();
  const projects = new Map<string, Project>();
  function projectOf(cwd = process.cwd()): Project {
    const known = projects.get(cwd);
    if (known) return known;
    const config = configFor({ ...flags, cwd });
    const gateway = createGateway(gatewayOptions(config, { journal: journalForRun(config) }));
    projects.set(cwd, { config, gateway });
    return { config, gateway };
  }

  if (process.stdin.isTTY) {
    stderr.line("Waiting for an ACP client on stdin. To register one, see `stitchwork connect`.");
  }
  const interruption = catchInterruption();
  await serveStdio((cwd) => projectOf(cwd).gateway, {
    version: manifest.version,
    defaults: (cwd) => ({ allow: savedRules(projectOf(cwd).config) }),
    signal: interruption.signal,
  });
  await Promise.all(projects.values().map(({ gateway }) => gateway.close()));
  return interruption.exitCode ?? EXIT.ok;
}
