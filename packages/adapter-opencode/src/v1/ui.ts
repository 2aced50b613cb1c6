import { pathToFileURL } from "node:url";

import { addressOf, supportFile, unlessGiven } from "@stitchwork/core/adapter";

import { inlineConfig } from "../config.ts";
import { failureOfError, failureOfRetry } from "../failures.ts";
import type { UiSetup } from "../generation.ts";
import type { RetryStatus, VendorError } from "./api.ts";
import { GUARD_ENV, isPure } from "./plugin.ts";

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

export const v1Ui: UiSetup = {
  launch({ args, model, handover, folder }, host) {
    if (handover && (args.includes("--pure") || isPure(host))) {
      throw new Error(
        "In pure mode, OpenCode skips the plugin that brings it the handover. Unset OPENCODE_PURE.",
      );
    }
    const address = pathToFileURL(supportFile(host, "opencode-ui.js", PLUGIN)).href;
    return {
      args: unlessGiven(args, ["--model", "-m"], model),
      config: { plugin: [...(inlineConfig(host).plugin ?? []), address] },
      env: { ...GUARD_ENV, STITCHWORK_UI: folder() },
    };
  },
  handoverOf: ({ text, attachments }) => [
    // A synthetic part reaches the model, and stays off the screen.
    { type: "text", text, synthetic: true, metadata: { handover: true } },
    ...attachments.map((image) => ({ type: "file", mime: image.mediaType, url: addressOf(image) })),
  ],
  failureOf(refusal, at) {
    const { status, error } = refusal as { status?: RetryStatus; error?: VendorError };
    return status ? failureOfRetry(status, at) : error && failureOfError(error);
  },
};
