import {
  type Host,
  readTranscripts,
  type RecordFile,
  type UsageBatch,
  type UsageQuery,
  type UsageRecord,
} from "@stitchwork/core/adapter";

import { codexHome } from "./cli.ts";

interface Counts {
  readonly input_tokens: number;
  readonly output_tokens: number;
}

/** What a newer Codex writes for each response. */
interface TokenUsageRecord {
  readonly response_id: string;
  readonly thread_id: string;
  /** The same for a thread and its subagents. */
  readonly session_id?: string;
  readonly model?: string;
  readonly usage: Counts;
}

/** What every Codex writes after a response, and again after a failure. */
interface TokenCount {
  readonly type: string;
  readonly info: { readonly total_token_usage: Counts; readonly last_token_usage: Counts } | null;
}

interface SessionMeta {
  readonly id?: string;
  readonly session_id?: string;
  readonly forked_from_id?: string;
}

/** Reads the rollouts of any version of Codex. */
export function readUsage(query: UsageQuery, host: Host): AsyncIterable<UsageBatch> {
  return readTranscripts({
    folders: [codexHome(host, "sessions"), codexHome(host, "archived_sessions")],
    query,
    marker: "token_usage",
    parse: recordOf,
  });
}

function recordOf(line: Record<string, unknown>, file: RecordFile): UsageRecord | undefined {
  const at = Date.parse(line.timestamp as string);
  if (line.type === "token_usage_record") {
    const { response_id, thread_id, session_id, model, usage } = line.payload as TokenUsageRecord;
    return {
      id: response_id,
      conversation: session_id ?? thread_id,
      at,
      tokens: totalOf(usage),
      model,
    };
  }

  const { type, info } = line.payload as TokenCount;
  if (type !== "token_count" || !info || file.hasEarlier('"token_usage_record"')) return undefined;
  const meta = (file.header?.type === "session_meta" ? file.header.payload : {}) as SessionMeta;
  const conversation = meta.session_id ?? meta.id ?? file.path;
  // A repeat, and a fork's copy, have the same running total.
  const id = `${meta.forked_from_id ?? meta.id ?? file.path} ${totalOf(info.total_token_usage)}`;
  return { id, conversation, at, tokens: totalOf(info.last_token_usage) };
}

function totalOf(counts: Counts): number {
  return counts.input_tokens + counts.output_tokens;
}
