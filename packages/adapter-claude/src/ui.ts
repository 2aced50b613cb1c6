import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";

import {
  type Host,
  type OwnUi,
  type Prompt,
  requirePayment,
  unlessGiven,
  whenChanged,
  writeRows,
} from "@stitchwork/core/adapter";

import { paymentOf } from "./account.ts";
import { binaryName, configPath, readJson } from "./cli.ts";
import { limitIn, MAX_NAME_LENGTH, nameOf, type OpenSession, transcriptPath } from "./store.ts";

export const ui: OwnUi = {
  async launch({ cwd, model, args, prompt, handover }, host) {
    const { settings } = requirePayment(await paymentOf(host));
    const limitAt = whenChanged(limitIn);
    let ownFile: string | undefined;
    return {
      command: host.requireBinary(binaryName(host)),
      args: [
        ...(settings ? [`--settings=${JSON.stringify(settings)}`] : []),
        ...unlessGiven(args, ["--model"], model),
        ...args,
        ...(handover ? [`--resume=${seed(handover, cwd, host)}`] : []),
        ...(prompt === undefined ? [] : ["--", prompt]),
      ],
      // The user's own --settings would take the place of those above.
      env: Object.fromEntries(Object.keys(settings?.env ?? {}).map((name) => [name, undefined])),
      findLimit(pids) {
        // This file follows /clear and /resume.
        ownFile ??= pids()
          .map((pid) => configPath(host, `sessions/${pid}.json`))
          .find(existsSync);
        const { sessionId: id, cwd: folder = cwd }: OpenSession = ownFile ? readJson(ownFile) : {};
        const limit = id && limitAt(transcriptPath(id, folder, host));
        return limit ? { ...limit, id } : undefined;
      },
    };
  },
};

/** Starts a transcript with the handover. As a prompt, each `@path` in it would be read. */
function seed({ text, attachments }: Prompt, cwd: string, host: Host): string {
  const sessionId = randomUUID();
  const images = attachments.map(({ mediaType, data }) => ({
    type: "image",
    source: { type: "base64", media_type: mediaType, data },
  }));
  const path = transcriptPath(sessionId, cwd, host);
  writeRows(path, [
    {
      parentUuid: null,
      isSidechain: false,
      type: "user",
      message: { role: "user", content: [...images, { type: "text", text }] },
      // It stays off the screen.
      isMeta: true,
      isHandover: true,
      uuid: randomUUID(),
      timestamp: new Date().toISOString(),
      sessionId,
      cwd,
    },
  ]);
  return nameOf(cwd).length > MAX_NAME_LENGTH ? path : sessionId;
}
