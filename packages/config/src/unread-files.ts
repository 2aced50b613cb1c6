// Files that their owner may think are in use. None is read unasked: cs-agent-mcp's keys have other
// effects here, and a ledger that came with a clone could spend or free anyone's quota.
import { existsSync } from "node:fs";
import { join } from "node:path";

import { type Environment, resolvePath } from "@stitchwork/core/base";

import { type Project, PROJECT_FILE, USER_FILE } from "./places.ts";
import type { ConfigFile } from "./schema.ts";

const ORIGINAL_LEDGER = ".stitchwork/ledger.jsonl";

interface Surroundings {
  readonly env: Environment;
  readonly home: string;
  readonly project: Project;
  readonly layers: readonly { readonly values: ConfigFile }[];
}

/** A notice for each such file, until the user has the file or the key that takes its place. */
export function unreadFiles(config: Surroundings): string[] {
  const { env, home, project, layers } = config;
  const inProject = (name: string): string | undefined =>
    project.folders.map((folder) => join(folder, name)).find(existsSync);
  const notices: string[] = [];
  const misplaced = (file: string | undefined, place: string, caution = ""): void => {
    if (!file || !existsSync(file) || existsSync(place)) return;
    notices.push(`${file} is not read. Copy it to ${place}${caution}, or create that file empty.`);
  };

  const caution = " without any defaultAgent, which would turn failover off";
  misplaced(resolvePath(home, "~/.cs-agent-mcp/config.json", env), join(home, USER_FILE), caution);
  if (project.file !== join(home, PROJECT_FILE)) {
    misplaced(join(home, PROJECT_FILE), join(home, USER_FILE));
  }
  if (!project.file) {
    const file = inProject(".cs-agent-mcprc.json");
    misplaced(file, join(file ?? "", "..", PROJECT_FILE), caution);
  }

  const ledger = inProject(ORIGINAL_LEDGER);
  if (ledger && !layers.some(({ values }) => values.ledgerPath ?? values.ledgerUrl)) {
    notices.push(
      `${ledger} is not counted: all projects share the ledger in ${home}. Move the file away, or to go on with it, set ledgerPath in a trusted config.`,
    );
  }
  return notices;
}
