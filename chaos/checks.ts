// What must hold after a run. Each check is a pure function that lists what it finds wrong.
import { basename } from "node:path";

import type { EntryOf } from "../packages/core/src/ledger/entries.ts";
import type { Evidence } from "./evidence.ts";
import type { FaultName, Strike } from "./faults.ts";
import { signsOf } from "./signs.ts";
import { answerTo, OUTPUT_TOKENS } from "./task.ts";

/** Compiled code and caches fill up to about this much, however long the run. */
const HEAP_ALLOWANCE = 3 * 2 ** 20;
/** The ledger tries a failed write again after a second. */
const LEDGER_RETRY_MS = 1500;
const MAX_RUNNING_TURNS = 8;

const KEPT_FILES =
  /^(config\.json|http\.key|hub\.(json|log)|(ledger|journal)\.db(-wal|-shm|\.lock)?|stderr)$/;
const EXPLAINED_ERRORS = new RegExp(
  [
    "BROKER_UNAVAILABLE|Connection closed|Not connected|fetch failed|terminated|EPIPE",
    "the chaos disk is full|^Input validation error|^HTTP 400|cannot start.*SIGKILL",
  ].join("|"),
);

const KEPT_WITH_SESSION = /\/journal\.db\.files\/[^/]+\/(texts|handover-[\w-]+\.md)$/;

export const CHECKS: Record<string, (evidence: Evidence) => string[]> = {
  "every fault happened, and the work got done"(evidence) {
    const { jobs, wantedTurns } = evidence;
    const unseen = Object.entries(signsOf(evidence)).filter(([, count]) => count === 0);
    const done = jobs.filter(({ result }) => result?.ok).length;
    return [
      ...unseen.map(([sign]) => `There were no ${sign}.`),
      ...when(jobs.length < wantedTurns, `The time ran out after ${jobs.length} turns.`),
      ...when(done < jobs.length / 2, `Only ${done} of ${jobs.length} turns succeeded.`),
    ];
  },

  "no accepted turn is lost"({ jobs, turns }) {
    const journaled = new Map(turns.map((turn) => [turn.id, turn]));
    return jobs.flatMap(({ number, turnId, result }) => {
      if (turnId === undefined) return [];
      const turn = journaled.get(turnId);
      if (!result || turn?.completedAt === undefined) return `Task ${number} has no end.`;
      // Nobody cancels, and a turn that was only queued must outlive its hub.
      const wasDropped =
        turn.state === "cancelled" || (turn.failure?.kind === "interrupted" && !turn.startedAt);
      return [
        ...when(wasDropped, `Task ${number} was dropped: ${turn.failure?.message}`),
        ...when(result.ok !== (turn.state === "completed"), `Task ${number} changed its end.`),
      ];
    });
  },

  "no turn ran twice"({ notes }) {
    const starts = Map.groupBy(notes, ({ step, task }) => step === "began" && task);
    return [...starts].flatMap(([task, { length }]) =>
      when(task !== false && length > 1, `Task ${task} ran ${length} times.`),
    );
  },

  "each answer is its task's, from its client's environment"({ jobs, notes }) {
    const mixed = jobs.filter(
      ({ number, result }) => result?.ok && !result.output.endsWith(answerTo(number)),
    );
    const foreign = notes.filter(({ task, client }) => jobs[task - 1]?.client !== client);
    return [
      ...mixed.map(({ number, result }) => `Task ${number} got "${result?.output}".`),
      ...foreign.map(({ task, client }) => `Task ${task} had the environment of ${client}.`),
    ];
  },

  "no request limit was passed"({ notes, requestLimit }) {
    const { length } = notes.filter(({ agent, step }) => agent === "scarce" && step !== "finished");
    return when(length > requestLimit, `${length} requests passed a limit of ${requestLimit}.`);
  },

  "the ledger agrees with the agents"({ jobs, notes, ledger, strikes }) {
    const finished = notes.filter(({ step }) => step === "finished");
    const reported = new Set(finished.map(({ agent, task }) => `${agent} ${task + OUTPUT_TOKENS}`));
    const counted = ledger.flatMap((entry) =>
      entry.type === "attempt" && !entry.estimated && entry.tokens > 0
        ? `${entry.agent} ${entry.tokens}`
        : [],
    );
    const unmatched = new Set(reported);
    const invented = counted.filter((attempt) => !unmatched.delete(attempt));
    const missing = finished.filter(
      ({ agent, task, at }) =>
        jobs[task - 1]?.result?.ok &&
        unmatched.has(`${agent} ${task + OUTPUT_TOKENS}`) &&
        !diedWithItsHub(at, strikes),
    );
    return [
      ...invented.map((attempt) => `The ledger has "${attempt}" tokens once too often.`),
      ...missing.map(({ task }) => `The ledger lacks task ${task}.`),
    ];
  },

  "no reservation is left"({ ledger, strikes }) {
    const open = new Map<string | undefined, EntryOf<"reserve">>();
    for (const entry of ledger) {
      if (entry.type === "reserve") open.set(entry.id, entry);
      if (entry.type === "release" || entry.type === "attempt") open.delete(entry.id);
    }
    // A killed hub's lapse within a minute, and it had no more of them than it had turns.
    const byKill = Map.groupBy(open.values(), ({ ts }) =>
      ofKind("kill hub", strikes).find(({ to }) => to + 100 >= ts),
    );
    return [...byKill].flatMap(([kill, { length }]) =>
      when(length > (kill ? MAX_RUNNING_TURNS : 0), `A hub left ${length} reservations.`),
    );
  },

  "no process is left": ({ processes }) => [...processes],

  "no temporary file is left": ({ traces }) =>
    traces
      .map(({ name }) => name)
      .filter((name) => !KEPT_FILES.test(basename(name)) && !KEPT_WITH_SESSION.test(name)),

  "memory is flat"(evidence) {
    const growth = heapGrowth(evidence);
    return ["hub", "serve"].flatMap((command) => {
      const bytes = growth[command];
      if (bytes === undefined) return `No ${command} lived long enough to be measured.`;
      return when(bytes > HEAP_ALLOWANCE, `The ${command} grew by ${bytes} bytes.`);
    });
  },

  "no prompt or secret is in the ledger or a log": ({ traces }) =>
    traces.flatMap(({ name, hasPrompt, hasSecret }) => [
      ...when(hasSecret, `${name} holds the secret.`),
      ...when(hasPrompt && !name.includes("/journal.db"), `${name} holds a prompt.`),
    ]),

  "nothing broke by itself"({ errors, hubLog, strikes, clientRestarts }) {
    const kills = ofKind("kill client", strikes).length;
    return [
      ...new Set(errors.filter((error) => !EXPLAINED_ERRORS.test(error))),
      ...when(hubLog !== "", `The hub logged: ${hubLog}`),
      ...when(clientRestarts > kills, `${clientRestarts} clients ended, of ${kills} killed.`),
    ];
  },
};

/** What is wrong, by check. It is empty after a pass. */
export function judge(evidence: Evidence): Record<string, string[]> {
  const verdicts = Object.entries(CHECKS).map(([name, check]) => [name, check(evidence)] as const);
  return Object.fromEntries(verdicts.filter(([, problems]) => problems.length > 0));
}

/** For the last process of each command: the least of its last samples, less that of its first. */
export function heapGrowth({ heap }: Evidence): Record<string, number | undefined> {
  const growths = [...Map.groupBy(heap, ({ command }) => command)].map(([command, samples]) => {
    const sizes = samples.filter(({ pid }) => pid === samples.at(-1)?.pid).map((it) => it.bytes);
    const growth = Math.min(...sizes.slice(-3)) - Math.min(...sizes.slice(0, 3));
    return [command, sizes.length >= 6 ? growth : undefined] as const;
  });
  return Object.fromEntries(growths);
}

/** An entry that the ledger refused waits in the hub's memory, and is lost if that is killed. */
function diedWithItsHub(at: number, strikes: readonly Strike[]): boolean {
  return ofKind("fail ledger writes", strikes).some((outage) =>
    ofKind("kill hub", strikes).some(
      (kill) =>
        outage.from - 500 <= at && at <= kill.to && kill.from <= outage.to + LEDGER_RETRY_MS,
    ),
  );
}

function ofKind(name: FaultName, strikes: readonly Strike[]): Strike[] {
  return strikes.filter(({ fault }) => fault === name);
}

function when(isWrong: boolean, problem: string): string[] {
  return isWrong ? [problem] : [];
}
