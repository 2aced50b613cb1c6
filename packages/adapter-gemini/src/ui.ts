import { type OwnUi, unlessGiven, whenChanged } from "@stitchwork/core/adapter";

import { requireBilling } from "./account.ts";
import { writeHandoverFiles } from "./handover-files.ts";
import { readSettings } from "./settings.ts";
import { chatFiles, headerOf, limitIn } from "./store.ts";

/** A folder's listing is dear when it is large, and this limit comes late anyway. */
const LOOK_EVERY_MS = 500;

export const ui: OwnUi = {
  async launch({ cwd, model, args, prompt, handover, folder }, host) {
    requireBilling(host, readSettings(host, { cwd, trusted: true }));
    const files = handover ? writeHandoverFiles(handover, folder()) : [];
    const mentions = files.map((file) => ` @${file.replaceAll(/[^\w/.-]/g, "\\$&")}`).join("");
    let lookedAt = 0;
    const limitAt = whenChanged(limitIn);
    return {
      command: host.requireBinary("gemini"),
      args: [
        ...args,
        ...unlessGiven(args, ["--model", "-m"], model),
        ...(handover ? [`--include-directories=${folder()}`] : []),
        ...(prompt === undefined ? [] : [`--prompt-interactive=${prompt}${mentions}`]),
      ],
      warnings: handover?.attachments.length
        ? ["Gemini CLI attaches no image to a first prompt, so it is only told where yours are."]
        : [],
      findLimit() {
        if (Date.now() - lookedAt < LOOK_EVERY_MS) return undefined;
        lookedAt = Date.now();
        // Nothing says which chat a process is in. The limit is the account's either way.
        const [latest] = chatFiles(cwd, host);
        const limit = latest && limitAt(latest.path);
        return limit && { ...limit, id: headerOf(latest.path).sessionId ?? "" };
      },
    };
  },
};
