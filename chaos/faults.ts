// The faults that come from outside. Limits and an agent's garbage come with the tasks.
import { setTimeout as sleep } from "node:timers/promises";

import { loadSqlite } from "@stitchwork/core/base";

import type { Client } from "./client.ts";
import { Dice } from "./dice.ts";
import type { Site } from "./site.ts";
import type { AgentNote } from "./task.ts";

/** The error of every write that is made to fail. */
export const DISK_FULL = "the chaos disk is full";

/** A fault also waits for this much work, so that a slow machine still gets some done. */
const TURNS_PER_SECOND = 40;

/** A fault that was carried out, and when. */
export interface Strike {
  readonly fault: FaultName;
  readonly from: number;
  readonly to: number;
}

/** What the faults act on. */
export interface Target {
  readonly site: Site;
  readonly clients: readonly Client[];
  readonly turnsSoFar: () => number;
  /** True once the hub is left alone, so that its memory has time to grow. */
  readonly sparesHub: () => boolean;
}

interface Fault {
  /** The mean time between two. */
  readonly everyMs: number;
  /** True if it found something to strike. */
  strike(target: Target, dice: Dice): Promise<boolean | undefined>;
}

const FAULTS = {
  "kill hub": {
    everyMs: 5000,
    strike: async ({ site, sparesHub }) => !sparesHub() && site.signalHub("SIGKILL"),
  },
  "kill client": {
    everyMs: 4000,
    // The first client lives on, so that its memory can be watched.
    strike: ({ site, clients }, dice) =>
      dice.pick(clients.slice(1)).try(async ({ pid }) => site.signal(pid, "SIGKILL")),
  },
  "kill agent": {
    everyMs: 1000,
    async strike({ site }, dice) {
      const lately = site.read<AgentNote>("agents.jsonl").slice(-20);
      const latest = [...new Map(lately.map((note) => [note.pid, note])).values()];
      const busy = latest.filter(({ step }) => step === "began");
      const victims = busy.length > 0 ? busy : latest;
      return victims.length > 0 && site.signal(dice.pick(victims).pid, "SIGKILL");
    },
  },
  "stall reader": {
    everyMs: 2000,
    async strike({ clients }, dice) {
      const client = dice.pick(clients);
      const [sessionId] = client.sessions;
      const stall = (): Promise<void> => sleep(500 + dice.below(1500));
      if (sessionId === undefined) return false;
      return client.try((door) => door.stallReader(sessionId, stall).then(() => true));
    },
  },
  "send garbage": {
    everyMs: 1000,
    async strike({ clients }, dice) {
      await dice.pick(clients).try((door) => door.sendGarbage());
      return true;
    },
  },
  "fail ledger writes": {
    everyMs: 3000,
    strike: ({ site }, dice) => failWrites(site.ledgerPath, "log", 50 + dice.below(300)),
  },
  "fail journal writes": {
    everyMs: 3000,
    strike: ({ site }, dice) =>
      failWrites(site.workspace.journalPath, "events", 50 + dice.below(500)),
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** Strikes until `calm` aborts. Each fault keeps its own time, so they also overlap. */
export async function storm(
  target: Target,
  seed: number,
  calm: AbortSignal,
  strikes: Strike[],
): Promise<void> {
  const loops = Object.entries<Fault>(FAULTS).map(async ([name, fault]) => {
    const dice = new Dice(seed, name);
    for (let dueAtTurn = 0; ;) {
      await sleep(dice.below(2 * fault.everyMs), undefined, { signal: calm }).catch(() => {});
      if (calm.aborted) return;
      if (target.turnsSoFar() < dueAtTurn) continue;
      dueAtTurn = target.turnsSoFar() + (fault.everyMs / 1000) * TURNS_PER_SECOND;
      const from = Date.now();
      const struck = await fault.strike(target, dice);
      if (struck) strikes.push({ fault: name as FaultName, from, to: Date.now() });
    }
  });
  await Promise.all(loops);
}

/** A trigger makes SQLite itself refuse the writes, so the product needs no hook for this. */
async function failWrites(path: string, table: string, forMs: number): Promise<boolean> {
  const database = new (loadSqlite().DatabaseSync)(path, { timeout: 20_000 });
  const refuse = `BEGIN SELECT RAISE(ABORT, '${DISK_FULL}'); END`;
  try {
    database.exec(`CREATE TRIGGER full BEFORE INSERT ON ${table} ${refuse}`);
    await sleep(forMs);
    database.exec("DROP TRIGGER full");
    return true;
  } finally {
    database.close();
  }
}
