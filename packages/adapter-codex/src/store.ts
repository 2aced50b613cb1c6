// Codex's rollouts: `sessions/Y/M/D/rollout-<time>-<id>.jsonl`, and after a rewind `<id>_<part>`.
import {
  classifyFailure,
  type ConversationStore,
  type DatedFile,
  lastRowsOf,
  latestFiles,
  modifiedAt,
  type RecordedLimit,
  rowsOf,
  startOf,
} from "@stitchwork/core/adapter";

import { codexHome } from "./cli.ts";
import { isConversation, type Meta, promptOf, RolloutReader, type Row } from "./rollout.ts";

/** The folder stands this early in a rollout's first row. */
const HEADER_BYTES = 2048;
/** A turn with no end that has been silent for longer has been killed. */
const AT_WORK_MS = 600_000;

interface StoredWindow {
  readonly used_percent: number;
  readonly resets_at?: number;
}

interface Event {
  readonly type?: string;
  readonly message?: string;
  readonly codex_error_info?: unknown;
  readonly error?: Event;
  readonly rate_limits?: Partial<Record<"primary" | "secondary", StoredWindow | null>> | null;
}

export const store: ConversationStore = {
  *list({ cwd, prefix, since }, host) {
    const files = latestFiles(codexHome(host, "sessions"), { deep: true });
    const seen = new Set<string>();
    for (const { path: changed, updatedAt } of files) {
      if (updatedAt < since) return;
      const id = idOf(changed);
      if (
        !id.startsWith(prefix) ||
        seen.has(id) ||
        !startOf(changed, HEADER_BYTES).includes(JSON.stringify(cwd))
      ) {
        continue;
      }
      seen.add(id);
      const path = lastPartOf(id, files) ?? changed;
      const meta = metaOf(path);
      const first =
        meta.cwd === cwd &&
        !isSubagent(meta) &&
        rowsFrom(path, files).find((row) => promptOf(row) !== undefined);
      if (!first) continue;
      const { limit, isAtWork } = stateOf(path);
      const isOwnLogin = limit && limit.at > modifiedAt(codexHome(host, "auth.json"));
      // Its daemon finishes a turn although the terminal has been closed.
      const isOpen = isAtWork && Date.now() - updatedAt < AT_WORK_MS;
      yield {
        id,
        updatedAt,
        firstPrompt: promptOf(first) ?? "",
        limit: isOwnLogin ? limit : undefined,
        isOpen,
      };
    }
  },
  read({ id }, host) {
    const files = ["sessions", "archived_sessions"].flatMap((name) =>
      latestFiles(codexHome(host, name), { deep: true }),
    );
    const latest = lastPartOf(id, files);
    if (!latest) return undefined;
    const reader = new RolloutReader();
    for (const row of rowsFrom(latest, files)) reader.add(row);
    return reader.messages;
  },
};

export function idOf(path: string): string {
  return /rollout-[\dT-]{19}-([\da-f-]{36})/.exec(path)?.[1] ?? "";
}

export function metaOf(path: string): Meta {
  return rowsOf<Row>(path).find(() => true)?.payload ?? {};
}

export function isSubagent({ source }: Meta): boolean {
  return typeof source === "object" && source !== null;
}

/** How its last turn stands. */
export function stateOf(path: string): { limit?: RecordedLimit; isAtWork: boolean } {
  const events = lastRowsOf<Row<Event>>(path, (start) =>
    /"(task_\w+|turn_aborted|token_count|error)"/.test(start),
  );
  const turn = events.slice(
    Math.max(
      0,
      events.findLastIndex(({ payload }) => payload?.type === "task_started"),
    ),
  );
  const isAtWork =
    turn.length > 0 &&
    !turn.some(
      ({ payload }) => payload?.type === "task_complete" || payload?.type === "turn_aborted",
    );
  const errorOf = ({ payload }: Row<Event>): Event | undefined => payload?.error ?? payload;
  const refusal = turn.findLast((row) => errorOf(row)?.codex_error_info === "usage_limit_exceeded");
  if (!refusal) return { isAtWork };

  const [at, message] = [Date.parse(refusal.timestamp ?? ""), errorOf(refusal)?.message ?? ""];
  const { primary, secondary } =
    turn.findLast(({ payload }) => payload?.rate_limits)?.payload?.rate_limits ?? {};
  const resets = [primary, secondary].flatMap(
    (window) => (window && window.used_percent >= 100 && window.resets_at) || [],
  );
  const resetsAt =
    resets.length > 0 ? Math.max(...resets) * 1000 : classifyFailure(message, { now: at }).resetsAt;
  const model = /usage limit for (\S+?)\.?(?: |$)/.exec(message)?.[1];
  return { isAtWork, limit: { at, failure: { kind: "quota", message, resetsAt, model } } };
}

/** A name starts with the time at which its part began. */
function lastPartOf(id: string, files: readonly DatedFile[]): string | undefined {
  const parts = files
    .map(({ path }) => path)
    .filter((path) => path.includes(id) && idOf(path) === id);
  return parts.sort().at(-1);
}

/** A rollout's rows, after those of the rollouts that it goes on from. */
function* rowsFrom(path: string, files: readonly DatedFile[], end?: number): Generator<Row> {
  const base = metaOf(path).history_base;
  const others = base ? files.filter((file) => file.path !== path) : [];
  const earlier = others.find((file) => file.path.endsWith(`${base?.thread_id}.jsonl`));
  if (earlier) yield* rowsFrom(earlier.path, others, base?.end_byte_offset);
  yield* rowsOf<Row>(path, { wants: isConversation, end });
}
