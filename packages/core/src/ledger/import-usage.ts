import type { UsageBatch, UsageQuery } from "../adapter/adapter.ts";
import type { EntryOf } from "./entries.ts";
import { digest, localAccount } from "./identity.ts";
import type { Replica } from "./replica.ts";
import { wholeCount } from "./reservation.ts";

const RECORDS_PER_ENTRY = 200;

/** Reads an agent's local records. */
export type UsageReader = (query: UsageQuery) => AsyncIterable<UsageBatch>;

/** Appends the records that are new, each source's position after its records. */
export async function importUsage(
  replica: Replica,
  agent: string,
  read: UsageReader,
): Promise<void> {
  await replica.sync();
  const usage = replica.usageOf(agent);
  const { windowMs } = usage;
  const { skew } = replica;
  const since = replica.now() - skew - windowMs;
  // The same path on another machine is another source.
  const keyOf = (source: string): string => digest(localAccount() + source);
  const positionOf = (source: string): number => usage.positionOf(keyOf(source));

  try {
    for await (const batch of read({ since, positionOf })) {
      const records: EntryOf<"import">["records"] = [];
      for (const { id, conversation, at, tokens } of batch.records) {
        if (!Number.isFinite(at) || at <= since) continue;
        records.push([digest(id), digest(conversation), at + skew, wholeCount(tokens)]);
      }
      const fresh = records.filter((record) => !usage.outside.knows(record));
      if (fresh.length === 0 && batch.position === positionOf(batch.source)) continue;

      const entry = { ts: replica.now(), agent, source: keyOf(batch.source), windowMs };
      do {
        const part = fresh.splice(0, RECORDS_PER_ENTRY);
        const position = fresh.length === 0 ? finiteOrNone(batch.position) : undefined;
        replica.add(() => ({ type: "import", ...entry, position, records: part }));
      } while (fresh.length > 0);
    }
  } finally {
    if (replica.hasBacklog) await replica.sync();
  }
}

function finiteOrNone(position: number): number | undefined {
  return Number.isFinite(position) ? position : undefined;
}
