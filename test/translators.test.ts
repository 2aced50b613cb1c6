// Each translator, on its recordings as a later or a flakier version of its CLI might send them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import * as fc from "fast-check";
import { describe, expect, test } from "vitest";

import { AcpTurn } from "../packages/adapter-acp/src/turn.ts";
import { Translator as Claude } from "../packages/adapter-claude/src/translator.ts";
import { Translator as Codex } from "../packages/adapter-codex/src/translator.ts";
import { HABITS } from "../packages/adapter-gemini/src/habits.ts";
import { Translator as OpenCode } from "../packages/adapter-opencode/src/v1/translator.ts";
import { agentEventSchema } from "../packages/core/src/model/schemas/agent-events.ts";

function acp(habits) {
  const events = [];
  const turn = new AcpTurn({ emit: (event) => events.push(event) } as never, habits);
  return (update) => {
    turn.onUpdate(update);
    return events.splice(0);
  };
}

const updateOf = (line) => (line.message ?? line.msg ?? line).params?.update;

/** Where a translator's recordings are, what it reads of a line, and how it meets a new type. */
const TRANSLATORS = {
  claude: {
    start() {
      const translator = new Claude("subscription");
      return (message) => translator.translate(message);
    },
    pick: (line) => line,
    novel: (name) => ({ type: name }),
  },
  codex: {
    start(messages) {
      const id = messages.find(({ params }) => params.threadId).params.threadId;
      const facts = { id, cwd: "/p", serverNames: new Map(), model: "m" };
      const translator = new Codex({ ...facts, billing: "subscription" });
      return (message) => translator.translate(message);
    },
    pick: (line) => line.method && line,
    novel: (name) => ({ method: name, params: {} }),
  },
  opencode: {
    start(messages) {
      const translator = new OpenCode({ id: messages[0].properties.sessionID, mcpServers: [] });
      return (message) => translator.read(message);
    },
    pick: ({ event }) => event.payload.properties.sessionID && event.payload,
    novel: (name) => ({ type: name, properties: {} }),
  },
  gemini: { start: () => acp(HABITS), pick: updateOf, novel: (name) => ({ sessionUpdate: name }) },
  acp: { start: () => acp({}), pick: updateOf, novel: (name) => ({ sessionUpdate: name }) },
};

function recordingsOf(agent, pick) {
  const owner = agent === "acp" ? "gemini" : agent;
  const folder = join(import.meta.dirname, `../packages/adapter-${owner}/recordings`);
  return readdirSync(folder).map((name) =>
    readFileSync(join(folder, name), "utf8")
      .trim()
      .split("\n")
      .flatMap((line) => pick(JSON.parse(line)) || []),
  );
}

describe.each(Object.entries(TRANSLATORS))("%s", (agent, translator) => {
  const { pick, novel } = translator;
  const recording = fc.constantFrom(...recordingsOf(agent, pick).filter(({ length }) => length));
  const play = (whole, messages) => {
    const translate = translator.start(whole);
    return messages.flatMap((message) => translate(message));
  };
  const gist = (events) =>
    events.filter(({ type }) => type === "text" || type === "usage" || type === "tool");

  test("gives sound events whichever messages are lost, repeated or out of order", async () => {
    await fc.assert(
      fc.property(recording, fc.array(fc.nat(), { maxLength: 40, size: "max" }), (whole, picks) => {
        const messages = picks.map((index) => whole[index % whole.length]);
        const unsound = play(whole, messages).filter(
          (event) =>
            !agentEventSchema.safeParse(event).success ||
            Math.min(event.inputTokens, event.outputTokens) < 0,
        );
        expect(unsound).toEqual([]);
      }),
      { numRuns: 300 },
    );
  });

  test("passes new types of message on as raw, and ignores new fields", async () => {
    const name = fc.oneof(
      fc.string().map((text) => `new/${text}`),
      fc.constantFrom("constructor", "__proto__"),
    );
    await fc.assert(
      fc.property(recording, fc.nat(), name, fc.jsonValue(), (whole, place, type, added) => {
        const grown = whole.map((message) => ({ ...message, added }));
        const events = play(whole, grown.toSpliced(place % whole.length, 0, novel(type)));
        expect(gist(events)).toEqual(gist(play(whole, whole)));
        expect(events).toContainEqual({ type: "raw", event: novel(type) });
      }),
    );
  });
});
