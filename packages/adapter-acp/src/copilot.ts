import type { AcpOptions } from "./acp.ts";
import { factsOf } from "./tools.ts";
import { textOf } from "./turn.ts";

const RETRY_NOTICE = /^Info: Request failed .*Retrying/;

/** GitHub Copilot CLI. */
export const COPILOT: AcpOptions = {
  id: "copilot",
  name: "GitHub Copilot CLI",
  command: "copilot",
  args: ["--acp", "--stdio"],
  // With this set, it would ask about nothing.
  env: { COPILOT_ALLOW_ALL: undefined },
  help: { install: "npm install -g @github/copilot", login: "copilot login" },
  projectConfig: [
    ".github/hooks",
    ".github/mcp.json",
    ".github/lsp.json",
    ".github/extensions",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".mcp.json",
  ],
  habits: {
    countsWholeSession: true,
    sendsErrorsAsText: true,
    // Its own notices come as pieces of the answer.
    readUpdate(update, { isInTool }) {
      const text = update.sessionUpdate === "agent_message_chunk" ? textOf(update) : "";
      if (RETRY_NOTICE.test(text)) {
        return [{ type: "retry", failure: { kind: "other", message: text } }];
      }
      return isInTool && text.startsWith("Info: ") ? [] : undefined;
    },
    readFacts({ rawInput, ...call }) {
      const { commands: _parsed, ...input } = (rawInput ?? {}) as Record<string, unknown>;
      return factsOf({ ...call, rawInput: input });
    },
  },
};
