// Use over days. The fold keeps only the rolling window, so this reads the log and the CLIs' records anew.
import type { UsageRecord } from "../adapter/adapter.ts";
import type { UsageOptions, UsageReport, UsageTotals } from "../model/quota.ts";
import { attemptsIn, type Entry } from "./entries.ts";
import { digest } from "./identity.ts";
import type { UsageReader } from "./import-usage.ts";
import { wholeCount } from "./reservation.ts";

const UNKNOWN_MODEL = "unknown";

interface Source extends Required<UsageOptions> {
  readonly entries: readonly Entry[];
  /** How far the entries' clock is ahead of this machine's. */
  readonly skew: number;
}

/** Where some use belongs. */
interface Place {
  readonly agent: string;
  readonly at: number;
  readonly model?: string;
}

export async function usageReport(
  source: Source,
  readers: ReadonlyMap<string, UsageReader>,
): Promise<UsageReport> {
  const { since, by, entries, skew } = source;
  const rows = new Map<string, UsageTotals>();
  const total = noUse();
  function add({ agent, at, model = UNKNOWN_MODEL }: Place, use: Partial<UsageTotals>): void {
    const key = by === "day" ? dayOf(at) : { agent, model }[by];
    const row = rows.get(key) ?? noUse();
    rows.set(key, row);
    for (const [name, count] of Object.entries(use) as [keyof UsageTotals, number][]) {
      row[name] += count;
      total[name] += count;
    }
  }

  for (const { ts, tokens, billing, ok, fallbacks, agent, model } of attemptsIn(
    entries,
    since + skew,
  )) {
    const payer = billing === "subscription" ? "prepaidTokens" : "billedTokens";
    add(
      { agent, model, at: ts - skew },
      { [payer]: tokens, requests: 1, savedByFailover: Number(ok && Boolean(fallbacks)) },
    );
  }
  for (const response of await outsideUse(source, readers)) {
    add(response, { outsideTokens: response.tokens });
  }

  const tokensOf = (row: UsageTotals): number =>
    row.prepaidTokens + row.billedTokens + row.outsideTokens;
  const sorted = [...rows]
    .map(([key, row]) => ({ key, ...row }))
    .sort((a, b) => (by === "day" ? 0 : tokensOf(b) - tokensOf(a)) || (a.key < b.key ? -1 : 1));
  return { since, by, rows: sorted, total };
}

/** Each response once, unless an attempt had its conversation at the time. */
async function outsideUse(
  { since, entries, skew }: Source,
  readers: ReadonlyMap<string, UsageReader>,
): Promise<(Place & { tokens: number })[]> {
  const claims = Map.groupBy(
    entries.flatMap((entry) =>
      entry.type === "attempt"
        ? (entry.conversations ?? []).map((id) => ({
            id,
            from: (entry.startedAt ?? entry.ts) - skew,
            to: entry.ts - skew,
          }))
        : [],
    ),
    ({ id }) => id,
  );
  const responses = new Map<string, Place & { tokens: number; isOwn: boolean }>();
  function note(agent: string, { id, conversation, at, tokens, model }: UsageRecord): void {
    const known = responses.get(id);
    const isOwn =
      known?.isOwn ||
      claims.get(conversation)?.some(({ from, to }) => at >= from && at <= to) === true;
    responses.set(id, {
      agent,
      isOwn,
      model: model ?? known?.model,
      at: Math.min(at, known?.at ?? at),
      tokens: Math.max(tokens, known?.tokens ?? 0),
    });
  }

  // The log also has other machines' records, and those that a CLI has since deleted.
  for (const entry of entries) {
    if (entry.type !== "import") continue;
    for (const [id, conversation, at, tokens] of entry.records) {
      note(entry.agent, { id, conversation, at: at - skew, tokens });
    }
  }
  for (const [agent, read] of readers) {
    for await (const { records } of read({ since, positionOf: () => 0 })) {
      for (const record of records) {
        note(agent, {
          ...record,
          id: digest(record.id),
          conversation: digest(record.conversation),
          tokens: wholeCount(record.tokens),
        });
      }
    }
  }
  return [...responses.values()].filter(({ isOwn, at }) => !isOwn && at >= since);
}

function noUse(): UsageTotals {
  return { prepaidTokens: 0, billedTokens: 0, outsideTokens: 0, requests: 0, savedByFailover: 0 };
}

function dayOf(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
