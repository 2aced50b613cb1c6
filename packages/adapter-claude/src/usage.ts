import {
  type Host,
  readTranscripts,
  type UsageBatch,
  type UsageQuery,
} from "@stitchwork/core/adapter";

import { configPath } from "./cli.ts";
import type { ApiUsage } from "./protocol.ts";
import { totalTokens } from "./token-count.ts";

/** A response has a line for each content block, and a fork copies them. All share its id. */
export function readUsage(query: UsageQuery, host: Host): AsyncIterable<UsageBatch> {
  return readTranscripts({
    folders: [configPath(host, "projects")],
    query,
    marker: '"output_tokens"',
    parse(line) {
      if (line.type !== "assistant") return undefined;
      const { id, usage, model } = line.message as { id: string; model?: string; usage: ApiUsage };
      const tokens = totalTokens(usage);
      if (tokens === 0) return undefined;
      return {
        id,
        conversation: line.sessionId as string,
        at: Date.parse(line.timestamp as string),
        tokens,
        model,
      };
    },
  });
}
