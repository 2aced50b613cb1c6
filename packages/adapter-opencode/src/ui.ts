import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { type OwnUi, whenChanged } from "@stitchwork/core/adapter";

import { withoutStrayKeys } from "./billing.ts";
import { configuredModel, inlineConfig, projectCode } from "./config.ts";
import { limitFrom, rootOf } from "./store.ts";
import { v1Ui } from "./v1/ui.ts";
import { v2Ui } from "./v2/ui.ts";
import { installedMajor } from "./version.ts";

const SETUPS = { 1: v1Ui, 2: v2Ui };

export const ui: OwnUi = {
  untrustedCode: projectCode,
  async launch(options, host) {
    const { cwd, model, args, prompt, handover, folder } = options;
    const setup = SETUPS[await installedMajor(host)];
    const added = setup.launch(options, host);
    if (handover) {
      const text = JSON.stringify(setup.handoverOf(handover));
      writeFileSync(join(folder(), "handover.json"), text, { mode: 0o600 });
    }
    const limitAt = whenChanged((file) => {
      if (!existsSync(file)) return undefined;
      const refusal = JSON.parse(readFileSync(file, "utf8")) as { sessionID: string; at: number };
      const { sessionID, at } = refusal;
      const limit = limitFrom(setup.failureOf(refusal, at), sessionID, at, host);
      return limit && { ...limit, id: rootOf(sessionID, host) };
    });
    return {
      command: host.requireBinary("opencode"),
      args: [...args, ...added.args, ...(prompt === undefined ? [] : [`--prompt=${prompt}`])],
      env: {
        ...added.env,
        ...withoutStrayKeys(host, model ?? configuredModel(host, { cwd, trusted: true })),
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...inlineConfig(host), ...added.config }),
      },
      findLimit: () => limitAt(join(folder(), "refusal.json")),
    };
  },
};
