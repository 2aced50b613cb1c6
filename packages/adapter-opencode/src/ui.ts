import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import {
  addressOf,
  type OwnUi,
  supportFile,
  unlessGiven,
  whenChanged,
} from "@stitchwork/core/adapter";

import type { RetryStatus, VendorError } from "./api.ts";
import { withoutStrayKeys } from "./billing.ts";
import { configuredModel, projectCode, withPlugin } from "./config.ts";
import { failureOfError, failureOfRetry } from "./failures.ts";
import { GUARD_ENV, isPure } from "./plugin.ts";
import { limitFrom, rootOf } from "./store.ts";

/** It adds the handover to the first message, and notes each refusal. It changes nothing else. */
const PLUGIN = `import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
const folder = process.env.STITCHWORK_UI;
for (const name of ["STITCHWORK_UI", ...${JSON.stringify(Object.keys(GUARD_ENV))}]) delete process.env[name];
export const Stitchwork = async () => folder ? ({
  async "chat.message"({ sessionID }, { message, parts }) {
    const file = folder + "/handover.json";
    if (!existsSync(file)) return;
    const added = JSON.parse(readFileSync(file, "utf8"));
    rmSync(file);
    // Parts are ordered by id, and these come first.
    const idOf = (index) => parts[0].id.slice(0, 16) + String(index).padStart(14, "0");
    parts.unshift(...added.map((part, index) => ({ ...part, id: idOf(index), sessionID, messageID: message.id })));
  },
  async event({ event: { type, properties } }) {
    if (properties?.status?.type !== "retry" && type !== "session.error") return;
    writeFileSync(folder + "/refusal.new", JSON.stringify({ ...properties, at: Date.now() }));
    renameSync(folder + "/refusal.new", folder + "/refusal.json");
  },
}) : {};
`;

interface Refusal {
  readonly sessionID: string;
  readonly at: number;
  readonly status?: RetryStatus;
  readonly error?: VendorError;
}

export const ui: OwnUi = {
  untrustedCode: projectCode,
  async launch({ cwd, model, args, prompt, handover, folder }, host) {
    if (handover) {
      if (args.includes("--pure") || isPure(host)) {
        throw new Error(
          "In pure mode, OpenCode skips the plugin that brings it the handover. Unset OPENCODE_PURE.",
        );
      }
      const images = handover.attachments.map((image) => ({
        type: "file",
        mime: image.mediaType,
        url: addressOf(image),
      }));
      // A synthetic part reaches the model, and stays off the screen.
      const parts = [
        { type: "text", text: handover.text, synthetic: true, metadata: { handover: true } },
        ...images,
      ];
      writeFileSync(join(folder(), "handover.json"), JSON.stringify(parts), { mode: 0o600 });
    }
    const limitAt = whenChanged((file) => {
      if (!existsSync(file)) return undefined;
      const { sessionID, at, status, error } = JSON.parse(readFileSync(file, "utf8")) as Refusal;
      const limit = limitFrom(
        status ? failureOfRetry(status, at) : error && failureOfError(error),
        sessionID,
        at,
        host,
      );
      return limit && { ...limit, id: rootOf(sessionID, host) };
    });
    return {
      command: host.requireBinary("opencode"),
      args: [
        ...args,
        ...unlessGiven(args, ["--model", "-m"], model),
        ...(prompt === undefined ? [] : [`--prompt=${prompt}`]),
      ],
      env: {
        ...GUARD_ENV,
        ...withoutStrayKeys(host, model ?? configuredModel(host, { cwd, trusted: true })),
        ...withPlugin(host, pathToFileURL(supportFile(host, "opencode-ui.js", PLUGIN)).href),
        STITCHWORK_UI: folder(),
      },
      findLimit: () => limitAt(join(folder(), "refusal.json")),
    };
  },
};
