import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { AgentId } from "./fleet.ts";

/** What a user has long since answered: the welcome, and whether they trust the folder. */
export function getPastDialogs(home: string, cwd: string, agents: readonly AgentId[]): void {
  const claude = {
    hasCompletedOnboarding: true,
    projects: { [cwd]: { hasTrustDialogAccepted: true } },
  };
  writeFileSync(join(home, ".claude.json"), JSON.stringify(claude));
  if (agents.includes("gemini")) {
    writeFileSync(
      join(home, ".gemini/trustedFolders.json"),
      JSON.stringify({ [cwd]: "TRUST_FOLDER" }),
    );
  }
  if (!agents.includes("codex")) return;
  // With its login in use, Codex's UI wants an HTTPS address for the account.
  const file = join(home, ".codex/config.toml");
  const config = readFileSync(file, "utf8").replace("auth = true", "auth = false");
  writeFileSync(file, `${config}projects.${JSON.stringify(cwd)}.trust_level = "trusted"\n`);
}
