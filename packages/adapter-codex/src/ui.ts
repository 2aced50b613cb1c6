import { randomUUID } from "node:crypto";

import {
  addressOf,
  filesOpenIn,
  type Host,
  type OwnUi,
  type Prompt,
  requirePayment,
  unlessGiven,
  whenChanged,
  writeRows,
} from "@stitchwork/core/adapter";

import { paymentOf, providerFor, readLogin, readUserConfig } from "./account.ts";
import { binaryName, codexHome, MINIMUM_VERSION } from "./cli.ts";
import { idOf, isSubagent, metaOf, stateOf } from "./store.ts";

export const ui: OwnUi = {
  async launch({ cwd, model, args, prompt, handover }, host) {
    const config = readUserConfig(host);
    const payment = requirePayment(await paymentOf(await readLogin(host), config, host));
    const { modelProvider, settings } = providerFor(payment, config);
    const provider = Object.entries(settings.model_providers?.[modelProvider] ?? {}).filter(
      ([, value]) => typeof value !== "object",
    );
    // For strings, numbers and booleans, JSON is also TOML.
    const overrides = [
      ...provider.map(
        ([key, value]) => `model_providers.${modelProvider}.${key}=${JSON.stringify(value)}`,
      ),
      ...(payment.keyVariable ? [`model_provider="${modelProvider}"`] : []),
    ];
    const ownLimit = whenChanged((path) =>
      isSubagent(metaOf(path)) ? undefined : stateOf(path).limit,
    );
    return {
      command: host.requireBinary(binaryName(host)),
      args: [
        ...(handover ? ["resume", seed(handover, cwd, modelProvider, host)] : []),
        ...args,
        // A turn in the shared daemon would outlive the UI.
        ...(args.some((arg) => /^--(no-daemon|remote)\b/.test(arg)) ? [] : ["--no-daemon"]),
        ...overrides.flatMap((setting) => ["-c", setting]),
        ...unlessGiven(args, ["--model", "-m"], model),
        ...(prompt === undefined ? [] : ["--", prompt]),
      ],
      env: payment.billing === "subscription" ? { CODEX_API_KEY: undefined } : {},
      findLimit: (pids) =>
        filesOpenIn(pids())
          .filter(idOf)
          .flatMap((path) => {
            const limit = ownLimit(path);
            return limit ? { ...limit, id: idOf(path) } : [];
          })
          .sort((a, b) => b.at - a.at)[0],
    };
  },
};

/** Starts a rollout with the handover. One that the app-server began would also fix its settings. */
function seed({ text, attachments }: Prompt, cwd: string, provider: string, host: Host): string {
  const id = randomUUID();
  const timestamp = new Date().toISOString();
  const images = attachments.map((image) => ({ type: "input_image", image_url: addressOf(image) }));
  const meta = {
    id,
    timestamp,
    cwd,
    originator: "stitchwork",
    cli_version: MINIMUM_VERSION,
    source: "cli",
    model_provider: provider,
    history_mode: "paginated",
  };
  const message = {
    type: "message",
    role: "user",
    content: [...images, { type: "input_text", text }],
  };
  const name = `rollout-${timestamp.slice(0, 19).replaceAll(":", "-")}-${id}.jsonl`;
  writeRows(codexHome(host, "sessions", ...timestamp.slice(0, 10).split("-"), name), [
    { timestamp, ordinal: 0, type: "session_meta", payload: meta },
    { timestamp, ordinal: 1, type: "response_item", payload: message, handover: true },
  ]);
  return id;
}
