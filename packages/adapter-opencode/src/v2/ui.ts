import { addressOf } from "@stitchwork/core/adapter";

import { inlineConfig } from "../config.ts";
import type { UiSetup } from "../generation.ts";
import type { VendorError } from "./api.ts";
import { failureOf } from "./failures.ts";
import { folderAddress } from "./plugin.ts";

/** It adds the handover to the first message, and notes each refusal. It changes nothing else. */
const PLUGIN = `import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
export default {
  id: "stitchwork",
  async setup({ event, options: { folder }, session }) {
    await session.hook("prompt", async (message) => {
      const file = folder + "/handover.json";
      if (!existsSync(file)) return;
      const { text, files } = JSON.parse(readFileSync(file, "utf8"));
      rmSync(file);
      // A synthetic message reaches the model, and stays off the screen.
      await session.synthetic({ sessionID: message.sessionID, text, resume: false });
      message.prompt.files = [...files, ...(message.prompt.files ?? [])];
      message.metadata = { ...message.metadata, handover: text };
    });
    const types = ["session.retry.scheduled", "session.execution.failed"];
    (async () => {
      for await (const { data } of event.subscribe({ types })) {
        writeFileSync(folder + "/refusal.new", JSON.stringify({ ...data, at: Date.now() }));
        renameSync(folder + "/refusal.new", folder + "/refusal.json");
      }
    })().catch(() => {});
  },
};
`;

export const v2Ui: UiSetup = {
  launch({ args, model, folder }, host) {
    const plugin = {
      package: folderAddress(host, "opencode-ui", PLUGIN),
      options: { folder: folder() },
    };
    return {
      // Otherwise it starts or joins the user's background service, which has none of this setup.
      args: args.includes("--standalone") ? [] : ["--standalone"],
      config: { ...(model && { model }), plugins: [...(inlineConfig(host).plugins ?? []), plugin] },
    };
  },
  handoverOf: ({ text, attachments }) => ({
    text,
    files: attachments.map((image) => ({ uri: addressOf(image) })),
  }),
  failureOf: (refusal, at) => failureOf((refusal as { error: VendorError }).error, at),
};
