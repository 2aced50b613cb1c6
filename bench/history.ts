// What piles up in a user's folders: ledger entries, journaled turns, skills and transcripts.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

import {
  type AttemptOutcome,
  createGateway,
  Ledger,
  sqliteJournal,
  sqliteStore,
} from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { workspaceOf } from "@stitchwork/hub";

import { STITCHWORK, type User } from "./user.ts";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const ENTRIES_A_WRITE = 50;
const TURNS_A_SESSION = 20;
const UUID_END = /(?<=-[\da-f]{4}-)[\da-f]{12}/g;

export const OUTCOME: AttemptOutcome = {
  inputTokens: 9000,
  outputTokens: 400,
  estimated: false,
  ok: true,
  durationMs: 20_000,
  fallbacks: 0,
  billing: "subscription",
};

export const ledgerPath = ({ home }: User): string => join(home, "ledger.db");
export const sdkJournalPath = ({ home }: User): string => join(home, "sdk-journal.db");

/** Attempts in the last four hours, so that every one counts towards the window. */
export async function addAttempts(user: User, count: number): Promise<void> {
  const store = sqliteStore(ledgerPath(user));
  const start = Date.now() - 4 * HOUR;
  for (let done = 0; done < count; done += ENTRIES_A_WRITE) {
    const ts = start + Math.floor((done / count) * 4 * HOUR);
    const entry = JSON.stringify({ ts, agent: "echo", tokens: 9400 });
    await store.append(Array<string>(ENTRIES_A_WRITE).fill(entry));
  }
  await store.close?.();
}

/** A month of 1,000 attempts a day, each with a reading and ten responses outside the gateway. */
export async function addHeavyMonth(user: User, agentId: string): Promise<void> {
  const agent = { agent: agentId };
  let now = Date.now() - 30 * DAY;
  const writer = new Ledger({ store: sqliteStore(ledgerPath(user)), now: () => now });
  for (let count = 0; count < 30_000; count++, now += DAY / 1000) {
    const reservation = await writer.reserve(agent);
    const weekly = { name: "weekly", usedFraction: (count % 100) / 100, resetsAt: now + DAY };
    await writer.observe(agent, { windows: [weekly] });
    await reservation?.settle(OUTCOME);
    const records = Array.from({ length: 10 }, (_, index) => ({
      id: `${count}.${index}`,
      conversation: `${count >> 4}`,
      at: now - index * 8000,
      tokens: 9400,
    }));
    await writer.importUsage(agent, async function* () {
      yield { source: `${count >> 4}`, position: count, records };
    });
  }
  await writer.close();
}

/** The turns of sessions that have since ended, in the hub's journal and in the SDK's. */
export async function addTurns(user: User, count: number): Promise<void> {
  const { cwd, env } = user;
  const { journalPath } = workspaceOf([cwd], env);
  const adapters = [fakeAdapter({ id: "echo", script: "Done." })];
  const gateway = createGateway({ adapters, cwd, env, journal: sqliteJournal(journalPath) });
  if (count > 0) {
    const session = await gateway.sessions.create({ agent: "echo" });
    for (let turn = 0; turn < TURNS_A_SESSION; turn++) await session.send("Go on.").result;
    await session.destroy();
  }
  await gateway.close();
  repeatSession(journalPath, count / TURNS_A_SESSION);
  fs.copyFileSync(journalPath, sdkJournalPath(user));
}

/** Runs of the command, in the history of the user's project. */
export async function addRuns(user: User, count: number): Promise<void> {
  await user.exec([...STITCHWORK, "run", "Explain this project."]);
  repeatSession(workspaceOf([user.cwd], user.env).journalPath, count);
}

/** Copies the rows of a journal's one session under new ids. Running so many turns takes minutes. */
function repeatSession(path: string, times: number): void {
  const database = new DatabaseSync(path);
  database.function("renamed", (text, copy) =>
    text === null ? null : String(text).replaceAll(UUID_END, String(copy).padStart(12, "0")),
  );
  database.exec(`
    CREATE TEMP TABLE copies AS
      WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ${times})
      SELECT n, n * (SELECT max(cursor) FROM events) AS shift FROM numbers WHERE n < ${times};
    INSERT INTO sessions SELECT renamed(id, n), parent, updated - n, renamed(info, n), writer
      FROM copies CROSS JOIN sessions;
    INSERT INTO turns SELECT renamed(id, n), renamed(session, n), ended, key, digest, renamed(info, n)
      FROM copies CROSS JOIN turns;
    INSERT INTO events SELECT cursor + shift, renamed(session, n), renamed(turn, n), abridged,
        json_set(renamed(event, n), '$.cursor', cursor + shift)
      FROM copies CROSS JOIN events`);
  database.close();
}

/** The last to be found is named `wanted`. */
export function addSkills({ home }: User, count: number): void {
  for (let index = 1; index <= count; index++) {
    const name = index === count ? "wanted" : `skill-${index}`;
    const front = `name: ${name}\ndescription: Does job ${index}. Use it when that job comes up.`;
    const folder = join(home, "skills", name);
    fs.mkdirSync(folder, { recursive: true });
    const body = "Take one more step.\n".repeat(50);
    fs.writeFileSync(join(folder, "SKILL.md"), `---\n${front}\n---\n${body}{{input}}\n`);
  }
}

/** Claude Code's records: 1,000 old files of 0.8 MB, and one of 200 MB with one new line. */
export function addOldTranscripts({ sandbox }: User): void {
  const folder = join(sandbox.home, ".claude/projects");
  const lineAt = (at: number): string => {
    const usage = { input_tokens: 9000, output_tokens: 400 };
    const message = { id: randomUUID(), usage, content: "x".repeat(620) };
    const timestamp = new Date(at).toISOString();
    return `${JSON.stringify({ type: "assistant", sessionId: "s", timestamp, message })}\n`;
  };
  const longAgo = new Date(Date.now() - 10 * DAY);
  const block = lineAt(longAgo.getTime()).repeat(1000);
  for (let index = 0; index < 1000; index++) {
    const project = join(folder, `project-${index % 50}`);
    const file = join(project, `${index}.jsonl`);
    fs.mkdirSync(project, { recursive: true });
    fs.writeFileSync(file, block, { flush: true });
    fs.utimesSync(file, longAgo, longAgo);
  }
  const long = join(folder, "project-0/long.jsonl");
  for (let count = 0; count < 250; count++) fs.appendFileSync(long, block);
  fs.appendFileSync(long, lineAt(Date.now()), { flush: true });
}
