import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { type Host, parseJsonObject } from "@stitchwork/core/adapter";

import type { AcpOptions } from "./acp.ts";
import { failureOfText } from "./failures.ts";
import { textOf } from "./turn.ts";

const BANNER =
  /^(pi v\d+\.\d+\S*\n---|(---\n)?New version available: |## (Context|Skills|Prompts|Extensions)\n- (\/|~|npm:).*\n$)/;
const RETRY_NOTICE =
  /^(Retrying \(attempt \d+\/\d+, waiting \d+s\)\.\.\.|Retry finished, resuming\.)$/;

/** Pi, through pi-acp. It has no permission prompts. */
export const PI: AcpOptions = {
  id: "pi",
  name: "Pi",
  command: "pi-acp",
  help: { install: "npm install -g pi-acp @earendil-works/pi-coding-agent", login: "pi" },
  permissions: ["approve-all"],
  takesMcpServers: false,
  projectConfig: [".pi/settings.json", ".pi/extensions"],
  habits: {
    // Its banner and its notices come as pieces of the answer.
    readUpdate(update) {
      const text = update.sessionUpdate === "agent_message_chunk" ? textOf(update) : "";
      if (RETRY_NOTICE.test(text)) {
        return [{ type: "retry", failure: { kind: "other", message: text } }];
      }
      return BANNER.test(text) ? [] : undefined;
    },
    explainSilence(sessionId, host) {
      const message = lastError(sessionId, host);
      return message
        ? failureOfText(message)
        : {
            kind: "unavailable",
            message: 'Pi gave no answer, and no reason. Run "pi" to see why.',
          };
    },
  },
};

/** pi-acp drops a failed request's error, which Pi has written to the session's file. */
function lastError(sessionId: string, { home }: Host): string | undefined {
  const read = (file: string): string => (existsSync(file) ? readFileSync(file, "utf8") : "");
  const index = parseJsonObject(read(join(home, ".pi/pi-acp/session-map.json")));
  const sessions = index?.sessions as Record<string, { sessionFile?: string }> | undefined;
  const line = read(sessions?.[sessionId]?.sessionFile ?? "")
    .split("\n")
    .findLast((each) => each.includes('"role":"assistant"'));
  return (parseJsonObject(line ?? "")?.message as { errorMessage?: string } | undefined)
    ?.errorMessage;
}
