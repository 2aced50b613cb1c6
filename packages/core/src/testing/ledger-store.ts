import assert from "node:assert/strict";

import { Ledger } from "../ledger/ledger.ts";
import type { AttemptOutcome } from "../ledger/reservation.ts";
import type { LedgerStore } from "../ledger/store.ts";

/** Opens one more store on the same log. */
export type OpenLedgerStore = () => LedgerStore | Promise<LedgerStore>;

/** What {@link testLedgerStore} needs. */
export interface LedgerStoreSuite {
  /** The `test` function of any runner. */
  readonly test: (name: string, run: () => Promise<void>) => unknown;
  /** Makes a new, empty log for one test. */
  readonly createLog: () => OpenLedgerStore | Promise<OpenLedgerStore>;
}

type Check = (first: LedgerStore, second: LedgerStore) => Promise<void>;

const OUTCOME: AttemptOutcome = {
  inputTokens: 70,
  outputTokens: 30,
  estimated: false,
  ok: true,
  durationMs: 5,
  fallbacks: 0,
  billing: "subscription",
};

const CHECKS: Readonly<Record<string, Check>> = {
  async "starts empty"(store) {
    assert.deepEqual((await readAll(store)).lines, []);
    assert.deepEqual(await store.tail(5), []);
  },

  async "gives every reader the lines unchanged, in order"(first, second) {
    const lines = ['{"text":"é 日本 😀 \\n"}', ...numbered(3)];
    await first.append(lines.slice(0, 2));
    await second.append(lines.slice(2));
    assert.deepEqual((await readAll(first)).lines, lines);
    assert.deepEqual((await readAll(second)).lines, lines);
  },

  async "goes on from a cursor, also another reader's"(first, second) {
    await first.append(numbered(2));
    const { cursor } = await readAll(first);
    const idle = await readAll(second, cursor);
    assert.deepEqual(idle.lines, []);
    await first.append(numbered(1, 2));
    assert.deepEqual((await readAll(second, idle.cursor)).lines, numbered(1, 2));
  },

  async "reads a long log whole, and its tail"(store) {
    const lines = numbered(1200).map((line) => line.replace("}", `,"pad":"${"x".repeat(1000)}"}`));
    for (const line of lines) await store.append([line]);
    assert.deepEqual((await readAll(store)).lines, lines);
    assert.deepEqual((await store.tail(7)).slice(-7), lines.slice(-7));
    assert.deepEqual(await store.tail(5000), lines);
  },

  async "puts concurrent appends in one order"(first, second) {
    const lines = numbered(40);
    await Promise.all(
      lines.map(async (line, index) => (index % 2 ? first : second).append([line])),
    );
    const seen = (await readAll(first)).lines;
    assert.deepEqual(seen.toSorted(), lines.toSorted());
    assert.deepEqual((await readAll(second)).lines, seen);
  },

  async "keeps the latest checkpoint of each name, if it keeps any"(first, second) {
    assert.equal(await second.loadCheckpoint?.("a"), undefined);
    await first.saveCheckpoint?.("a", "older");
    await first.saveCheckpoint?.("a", "new");
    await first.saveCheckpoint?.("b", "other");
    assert.equal(await second.loadCheckpoint?.("a"), first.saveCheckpoint ? "new" : undefined);
  },

  async "prunes no recent line, and keeps cursors valid"(store) {
    await store.append(numbered(2));
    await store.append(numbered(1, 2));
    await store.prune?.(3_600_000);
    const { lines, cursor } = await readAll(store);
    assert.deepEqual(lines, numbered(3));
    await new Promise((resolve) => setTimeout(resolve, 5));
    await store.prune?.(1);
    await store.append(numbered(1, 3));
    assert.deepEqual((await readAll(store, cursor)).lines, numbered(1, 3));
  },

  async "lets two ledgers share usage and holds"(first, second) {
    const [writer, reader] = [new Ledger({ store: first }), new Ledger({ store: second })];
    await (await writer.reserve({ agent: "a" }))?.settle(OUTCOME);
    await writer.hold({ agent: "a" }, { kind: "quota", until: Date.now() + 600_000 });
    await writer.snapshots([]);
    const [snapshot] = await reader.snapshots([{ agent: "a" }]);
    assert.equal(snapshot?.usedTokens, 100);
    assert.equal(snapshot.usedRequests, 1);
    assert.equal(snapshot.hold?.kind, "quota");
    assert.equal((await reader.attempts())[0]?.tokens, 100);
  },

  async "admits exactly the request limit when ledgers race"(first, second) {
    const ledgers = [first, second, first, second].map((store) => new Ledger({ store }));
    const agent = { agent: "a", limits: { requests: 7 } };
    const tries = ledgers.flatMap((ledger) =>
      Array.from({ length: 5 }, () => ledger.reserve(agent)),
    );
    const admitted = (await Promise.all(tries)).filter((each) => each !== undefined);
    await Promise.all(admitted.map((reservation) => reservation.settle(OUTCOME)));
    await Promise.all(ledgers.map((ledger) => ledger.snapshots([])));
    assert.equal(admitted.length, 7);
  },
};

/** Registers the tests that every {@link LedgerStore} must pass. */
export function testLedgerStore({ test, createLog }: LedgerStoreSuite): void {
  for (const [name, check] of Object.entries(CHECKS)) {
    test(`the store ${name}`, async () => {
      const open = await createLog();
      const [first, second] = [await open(), await open()];
      try {
        await check(first, second);
      } finally {
        await first.close?.();
        await second.close?.();
      }
    });
  }
}

function numbered(count: number, from = 0): string[] {
  return Array.from({ length: count }, (_, index) => `{"n":${from + index}}`);
}

async function readAll(
  store: LedgerStore,
  from?: string,
): Promise<{ lines: string[]; cursor: string }> {
  const page = await store.read(from);
  assert.ok(page, "The store refused a valid cursor.");
  const rest = page.more ? await readAll(store, page.cursor) : { lines: [], cursor: page.cursor };
  return { lines: [...page.lines, ...rest.lines], cursor: rest.cursor };
}
