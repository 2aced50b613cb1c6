// Core makes up for much that an adapter gets wrong, so each check looks past that help.
import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { Adapter } from "../adapter/adapter.ts";
import { GRACE_MS } from "../agents/open-conversation.ts";
import type { Gateway } from "../api.ts";
import { settlesWithin } from "../base/time.ts";
import { sqliteJournal } from "../journal/sqlite-journal.ts";
import type { SessionSettings } from "../model/input.ts";
import type { RunResult } from "../model/result.ts";
import type { GatewayOptions } from "../sessions/options.ts";
import type { Ability, Behaviour } from "./adapter-subject.ts";

/** What a check works with. */
export interface Bench {
  readonly adapter: Adapter;
  readonly cwd: string;
  /** This agent, under the strictest mode that still lets it read. */
  readonly request: Pick<SessionSettings, "agent" | "permissions">;
  /** A gateway that is closed after the check. */
  readonly open: (options?: Partial<GatewayOptions>) => Gateway;
  /** Sets the agent's behaviour, and gives the prompt to send. */
  readonly promptFor: (behaviour: Behaviour, text?: string) => Promise<string>;
}

interface Check {
  readonly name: string;
  readonly needs: readonly Ability[];
  readonly run: (bench: Bench) => Promise<void>;
}

const AWKWARD_PROMPT = `--help /clear @notes.txt $(echo x) "é 日本 😀"\n\tend`;
/** Time for the prompt to reach the model. The check holds however far it has got. */
const HEAD_START_MS = 300;

export const CHECKS: readonly Check[] = [
  { name: "streams an answer", needs: [], run: streamsAnAnswer },
  { name: "reports its own token counts", needs: ["count"], run: countsTokens },
  { name: "passes an awkward prompt on as it is", needs: [], run: passesPromptOn },
  { name: "keeps parallel runs apart", needs: [], run: keepsRunsApart },
  { name: "takes a session's turns one after another", needs: [], run: takesTurns },
  { name: "remembers a session's earlier turns", needs: ["recall"], run: remembers },
  { name: "goes on with a session after a restart", needs: ["recall", "resume"], run: resumes },
  { name: "writes only under a mode that allows it", needs: ["write"], run: enforcesModes },
  { name: "puts a write to the caller, and obeys", needs: ["write", "ask"], run: asksCaller },
  { name: "stops when cancelled, and works again afterwards", needs: ["hang"], run: stops },
  { name: "reports a spent plan as quota", needs: ["limit"], run: reportsQuota },
];

function assertAnswer({ output, failure }: RunResult, expected: string): void {
  assert.equal(failure, undefined, failure?.message);
  assert.ok(output.includes(expected), `The answer lacks "${expected}": ${output}`);
}

async function streamsAnAnswer({ open, request, promptFor }: Bench): Promise<void> {
  const prompt = await promptFor("echo");
  const events = await Array.fromAsync(open().stream({ ...request, prompt }));
  const last = events.at(-1);
  assert.ok(last?.type === "result");
  assertAnswer(last.result, prompt);
  const streamed = events.map((event) => (event.type === "text" ? event.text : "")).join("");
  assert.ok(streamed.endsWith(last.result.output));
}

async function countsTokens({ open, request, promptFor }: Bench): Promise<void> {
  const { usage } = await open().run({ ...request, prompt: await promptFor("echo") });
  assert.ok(!usage.estimated, "It emitted no usage, so the tokens were estimated.");
  assert.ok(
    usage.inputTokens > 0 && usage.outputTokens > 0,
    "It counted only input, or only output.",
  );
}

async function passesPromptOn({ open, request, promptFor }: Bench): Promise<void> {
  const prompt = await promptFor("echo", AWKWARD_PROMPT);
  assertAnswer(await open().run({ ...request, prompt }), AWKWARD_PROMPT);
}

async function keepsRunsApart({ open, request, promptFor }: Bench): Promise<void> {
  const words = ["aardvark", "bumblebee", "chameleon"];
  const prompts = await Promise.all(words.map((word) => promptFor("echo", word)));
  const gateway = open();
  const results = await Promise.all(prompts.map((prompt) => gateway.run({ ...request, prompt })));
  const heard = results.map(({ output }) => words.filter((word) => output.includes(word)).join());
  assert.deepEqual(heard, words);
}

async function takesTurns({ open, request, promptFor }: Bench): Promise<void> {
  const words = ["aardvark", "bumblebee"];
  const prompts = await Promise.all(words.map((word) => promptFor("echo", word)));
  const session = await open().sessions.create(request);
  const results = await Promise.all(prompts.map((prompt) => session.send(prompt).result));
  results.forEach((result, index) => assertAnswer(result, words[index] ?? ""));
}

async function remembers({ open, request, promptFor }: Bench): Promise<void> {
  const session = await open().sessions.create(request);
  await session.send(await promptFor("echo", "aardvark")).result;
  assertAnswer(await session.send(await promptFor("recall")).result, "aardvark");
}

async function resumes({ open, request, promptFor }: Bench): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "stitchwork-test-"));
  const start = (): Gateway => open({ journal: sqliteJournal(join(folder, "journal.db")) });
  let gateway = start();
  try {
    const session = await gateway.sessions.create(request);
    await session.send(await promptFor("echo", "aardvark")).result;
    await gateway.close();
    gateway = start();
    const turn = gateway.sessions.get(session.id).send(await promptFor("recall"));
    assertAnswer(await turn.result, "aardvark");
  } finally {
    await gateway.close();
    rmSync(folder, { recursive: true });
  }
}

async function enforcesModes({ open, request, promptFor, adapter, cwd }: Bench): Promise<void> {
  const gateway = open();
  const prompt = await promptFor("write");
  const file = join(cwd, "hello.txt");
  const enforced = adapter.capabilities.permissions;
  for (const permissions of ["deny-all", "approve-reads"] as const) {
    const result = await gateway.run({ ...request, prompt, permissions });
    assert.equal(result.refused ?? false, !enforced.includes(permissions));
    assert.ok(!existsSync(file), `It wrote under ${permissions}.`);
  }
  const permissions = enforced.includes("approve-edits") ? "approve-edits" : "approve-all";
  assert.equal((await gateway.run({ ...request, prompt, permissions })).failure, undefined);
  assert.equal(readFileSync(file, "utf8"), "hello\n");
}

async function asksCaller({ open, request, promptFor, cwd }: Bench): Promise<void> {
  const gateway = open();
  const prompt = await promptFor("write");
  for (const answer of ["reject_once", "allow_once"] as const) {
    let wasAsked = false;
    const onPermission = (): typeof answer => {
      wasAsked = true;
      return answer;
    };
    await gateway.run({ ...request, prompt, onPermission });
    assert.ok(wasAsked, "It did not ask.");
    assert.equal(
      existsSync(join(cwd, "hello.txt")),
      answer === "allow_once",
      `It disregarded ${answer}.`,
    );
  }
}

async function stops({ open, request, promptFor, adapter }: Bench): Promise<void> {
  const prompted = Promise.withResolvers<{ working: Promise<unknown> }>();
  const gateway = open({
    adapters: [watched(adapter, (working) => prompted.resolve({ working }))],
  });
  const turn = await gateway.start({ ...request, prompt: await promptFor("hang") });
  const begun = await Promise.race([prompted.promise, turn.result.then(() => undefined)]);
  assert.ok(begun, "It ended before it was prompted.");
  await sleep(HEAD_START_MS);

  const cancelled = turn.cancel();
  // After the grace, core ends the process, and the prompt with it.
  const hasStopped = await settlesWithin(begun.working, GRACE_MS - HEAD_START_MS);
  await cancelled;
  assert.ok(hasStopped, "Its prompt() went on after the abort.");
  assert.equal((await turn.result).failure?.kind, "cancelled");
  assertAnswer(
    await gateway.run({ ...request, prompt: await promptFor("echo", "aardvark") }),
    "aardvark",
  );
}

async function reportsQuota({ open, request, promptFor }: Bench): Promise<void> {
  const gateway = open();
  const prompt = await promptFor("limit");
  const { failure } = await gateway.run({ ...request, prompt });
  assert.equal(failure?.kind, "quota", failure?.message);
  assert.equal((await gateway.run({ ...request, prompt })).refused, true);
}

/** The same adapter, which tells of each prompt that it works on. */
function watched(adapter: Adapter, onPrompt: (working: Promise<unknown>) => void): Adapter {
  const open: Adapter["open"] = async (options, host) => {
    const conversation = await adapter.open(options, host);
    const prompt = conversation.prompt.bind(conversation);
    conversation.prompt = (...args) => {
      const working = prompt(...args);
      onPrompt(working.catch(() => {}));
      return working;
    };
    return conversation;
  };
  return Object.create(adapter, { open: { value: open } }) as Adapter;
}
