import * as fc from "fast-check";
import { expect, test } from "vitest";

import { Ledger } from "./ledger.ts";
import { sqliteStore } from "./sqlite-store.ts";

const WINDOW = 300_000;
const LEASE = 60_000;
const agent = { agent: "a", limits: { tokens: 400, requests: 5 } };
const small = fc.nat(3);
const step = fc.record({
  action: fc.constantFrom(
    "reserve",
    "reserve",
    "bind",
    "settle",
    "release",
    "import",
    "wait",
    "reopen",
  ),
  process: fc.nat(1),
  pick: small,
  conversation: small,
  amount: fc.nat(150),
});

/** Keeps everything, and counts it all again for each question. */
function naiveUsage({ attempts, copies, now }) {
  const settled = attempts.filter(({ end }) => end !== undefined);
  const running = attempts.filter((each) => each.open && each.renewed + LEASE > now);
  const isOwn = ({ conversation, at }) =>
    [...settled, ...running].some(
      ({ bound, start, end = Infinity }) => bound.has(conversation) && at >= start && at <= end,
    );
  const outsideTokens = Object.values(Object.groupBy(copies, ({ id }) => id))
    .filter((same) => same[0].at > now - WINDOW && !same.some(isOwn))
    .reduce((sum, same) => sum + Math.max(...same.map(({ tokens }) => tokens)), 0);
  const recent = settled.filter(({ end }) => end > now - WINDOW);
  const usedTokens = recent.reduce((sum, { tokens }) => sum + tokens, outsideTokens);
  const usedRequests = recent.length + running.length;
  return {
    usedTokens,
    outsideTokens,
    usedRequests,
    exhausted: usedTokens >= 400 || usedRequests >= 5,
  };
}

test("processes that share a store agree with a naive count, across checkpoints", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 60, size: "max" }), async (steps) => {
      const world = { attempts: [], copies: [], now: 1_800_000_000_000 };
      const store = sqliteStore(":memory:");
      const shared = { ...store, close: undefined };
      const open = () => new Ledger({ store: shared, windowMinutes: 5, now: () => world.now });
      const ledgers = [open(), open()];
      const everOpened = [...ledgers];

      for (const { action, process, pick, conversation, amount } of steps) {
        const attempt = world.attempts.filter((each) => each.open)[pick];
        const { now } = world;
        if (action === "wait") world.now += amount * 1000;
        if (action === "reopen") {
          // This much more of the log makes the next reader save a checkpoint.
          await store.append([JSON.stringify("x".repeat(200_000))]);
          await ledgers[process].snapshots([]);
          everOpened.push((ledgers[process] = open()));
        }
        if (action === "reserve") {
          const reservation = await ledgers[process].reserve(agent);
          expect(reservation === undefined).toBe(naiveUsage(world).exhausted);
          const fresh = { reservation, open: true, start: now, renewed: now, bound: new Set() };
          if (reservation) world.attempts.push(fresh);
        }
        if (action === "import") {
          const at = Math.floor(now / 100_000) * 100_000 + (pick % 2) * (now % 100_000);
          const copy = {
            id: `${at}-${pick}`,
            conversation: `c${conversation}`,
            at,
            tokens: amount,
          };
          world.copies.push(copy);
          await ledgers[process].importUsage(agent, async function* () {
            yield { source: "file", position: world.copies.length, records: [copy] };
          });
        }
        if (action === "bind" && attempt && !attempt.bound.has(`c${conversation}`)) {
          attempt.bound.add(`c${conversation}`);
          attempt.renewed = now;
          await attempt.reservation.bind(`c${conversation}`);
        }
        if (action === "settle" && attempt) {
          Object.assign(attempt, { open: false, end: now, tokens: amount });
          await attempt.reservation.settle({ inputTokens: amount, outputTokens: 0, ok: true });
        }
        if (action === "release" && attempt) {
          attempt.open = false;
          await attempt.reservation.release();
        }
        expect((await ledgers[1 - process].snapshots([agent]))[0]).toMatchObject(naiveUsage(world));
      }
      for (const ledger of everOpened) await ledger.close();
      await store.close();
    }),
  );
});
