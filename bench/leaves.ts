// What the AI SDK provider and the ACP agent add to a session's turn, with an instant agent.
import { join } from "node:path";

import { generateText, type ModelMessage } from "ai";

import type * as AiSdk from "../src/ai-sdk.ts";
import { openAcpSession } from "./bare-clients.ts";
import { createGateway, sqliteJournal } from "./doors.ts";
import { compare, type Figure, type Sampler, type Table, tableOf, time } from "./figure.ts";
import { sdkJournalPath } from "./history.ts";
import { startPeer } from "./peer.ts";
import { STITCHWORK, User } from "./user.ts";

const BUILT_PROVIDER = join(import.meta.dirname, "../dist/ai-sdk.js");
const ROUNDS = { rounds: 100 };
const MOST_ADDED_MS = 5;
const PROMPT = "Hello";

type Gateway = ReturnType<typeof createGateway>;
type Model = ReturnType<AiSdk.StitchworkProvider>;
type Prompt = Parameters<Model["doGenerate"]>[0]["prompt"];

export function measure(): Promise<Table> {
  // The command goes first, while this process is as cold as that one.
  return User.with([], async (user) => tableOf([await acp(user), ...(await provider(user))]));
}

async function provider({ env, cwd }: User): Promise<Figure[]> {
  const { createStitchwork } = (await import(BUILT_PROVIDER)) as typeof AiSdk;
  await using gateway = createGateway({ env, cwd });
  const model = (): Model => createStitchwork({ gateway })("auto");
  const { session, generate, stream, whole } = await compare(
    {
      session: await sessionTurn(gateway),
      generate: conversation(model(), generated),
      stream: conversation(model(), streamed),
      whole: throughAiSdk(model()),
    },
    ROUNDS,
  );
  // One for each sampler, unless a conversation has lost its own.
  if (gateway.sessions.list().length !== 4) throw new Error("A session was not reused.");
  return [
    besideSession("A turn through the AI SDK provider", generate, session),
    besideSession("The same, streamed", stream, session),
    {
      name: "The same, with the AI SDK's own work in `generateText`",
      value: whole,
      unit: "ms",
      baseline: { name: "SDK session", value: session },
    },
  ];
}

async function acp(user: User): Promise<Figure> {
  // The command keeps a history, so the baseline does too.
  const journal = sqliteJournal(sdkJournalPath(user), { shared: true });
  await using gateway = createGateway({ env: user.env, cwd: user.cwd, journal });
  const peer = startPeer([...STITCHWORK, "acp"], user);
  try {
    await peer.call("initialize", { protocolVersion: 1 });
    const send = await openAcpSession(peer, user.cwd);
    const { session, door } = await compare(
      { session: await sessionTurn(gateway), door: () => time(() => send(PROMPT)) },
      ROUNDS,
    );
    return besideSession("A turn through `stitchwork acp`", door, session);
  } finally {
    await peer.close();
  }
}

async function sessionTurn({ sessions }: Gateway): Promise<Sampler> {
  const session = await sessions.create();
  return () =>
    time(async () => {
      const { failure } = await session.send(PROMPT).result;
      if (failure) throw new Error(failure.message);
    });
}

/** Each sample is the next turn of one conversation, all of which is sent every time. */
function conversation(model: Model, ask: typeof generated): Sampler {
  const prompt: Prompt = [];
  return () =>
    time(async () => {
      prompt.push({ role: "user", content: [{ type: "text", text: PROMPT }] });
      const text = await ask(model, prompt);
      prompt.push({ role: "assistant", content: [{ type: "text", text }] });
    });
}

async function generated(model: Model, prompt: Prompt): Promise<string> {
  const { content } = await model.doGenerate({ prompt });
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

async function streamed(model: Model, prompt: Prompt): Promise<string> {
  const parts = await Array.fromAsync((await model.doStream({ prompt })).stream);
  return parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join("");
}

function throughAiSdk(model: Model): Sampler {
  const messages: ModelMessage[] = [];
  return () =>
    time(async () => {
      messages.push({ role: "user", content: PROMPT });
      messages.push(...(await generateText({ model, messages })).responseMessages);
    });
}

function besideSession(name: string, value: number, session: number): Figure {
  return {
    name,
    value,
    unit: "ms",
    baseline: { name: "SDK session", value: session },
    target: `adds under ${MOST_ADDED_MS} ms`,
    met: value - session < MOST_ADDED_MS,
  };
}
