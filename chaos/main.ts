// `npm run chaos -- [--seed N] [--turns N] [--tasks N] [--clients N] [--seconds N]`. See docs/faults.md.
import { parseArgs } from "node:util";

import * as z from "zod";

import { BACKLOG_CHECKS, runBacklog } from "./backlog.ts";
import { CHECKS, heapGrowth, judge } from "./checks.ts";
import { runChaos } from "./run.ts";
import { signsOf } from "./signs.ts";

const SHOWN_PROBLEMS = 5;

const count = (least: number, most: number): z.ZodCoercedNumber =>
  z.coerce.number().int().min(least).max(most);
const flagsSchema = z.object({
  seed: count(0, 2 ** 32).default(1),
  turns: count(100, 100_000).default(10_000),
  tasks: count(20, 1000).default(200),
  clients: count(2, 16).default(4),
  seconds: count(10, 3000).default(900),
});

const flags = flagsSchema.keyof().options.map((name) => [name, { type: "string" }] as const);
const parsed = flagsSchema.safeParse(parseArgs({ options: Object.fromEntries(flags) }).values);
if (!parsed.success) {
  console.error(z.prettifyError(parsed.error));
  process.exit(2);
}

const startedAt = Date.now();
const interrupted = new AbortController();
process.once("SIGINT", () => interrupted.abort());
const evidence = await runChaos(parsed.data, interrupted.signal);
const { jobs, strikes } = evidence;
const seconds = Math.round((Date.now() - startedAt) / 1000);
const done = jobs.filter(({ result }) => result?.ok).length;
console.log(`Seed ${parsed.data.seed}: ${jobs.length} turns in ${seconds} s, ${done} succeeded.`);

const struck = [...Map.groupBy(strikes, ({ fault }) => fault)];
printCounts("Faults", Object.fromEntries(struck.map(([name, all]) => [name, all.length])));
printCounts("What the clients saw", signsOf(evidence));
printCounts("Bytes that the memory grew by", heapGrowth(evidence));

const backlog = await runBacklog({ ...parsed.data, count: parsed.data.tasks });
console.log(`\n${backlog.tasks.length} tasks went through ${backlog.hubKills} kills of the hub.`);

const problems = judge(evidence);
for (const [name, check] of Object.entries(BACKLOG_CHECKS)) {
  const found = check(backlog);
  if (found.length > 0) problems[name] = found;
}
console.log("\nChecks");
for (const name of Object.keys({ ...CHECKS, ...BACKLOG_CHECKS })) {
  const found = problems[name] ?? [];
  console.log(found.length > 0 ? `  FAIL  ${name} (${found.length})` : `  ok    ${name}`);
  for (const problem of found.slice(0, SHOWN_PROBLEMS)) console.log(`          ${problem}`);
}
process.exitCode = Object.keys(problems).length > 0 ? 1 : 0;

function printCounts(title: string, counts: Record<string, number | undefined>): void {
  console.log(`\n${title}`);
  for (const [name, value] of Object.entries(counts)) {
    console.log(`${String(value ?? "?").padStart(10)}  ${name}`);
  }
}
