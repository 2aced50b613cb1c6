import { memoryJournal, StitchworkError } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { expect, test, vi } from "vitest";

import { framesIn, readUntil } from "../fixtures/rig.ts";
import { start } from "../fixtures/start.ts";
import { frameSchema } from "./frames.ts";

/** A session whose one turn has said "0", "1", "2" and so on, each padded to `width`. */
async function counted(count, width = 0) {
  const script = async ({ emit }) => {
    for (let n = 0; n < count; n++) {
      emit({ type: "text", text: String(n).padEnd(width) });
      // The pieces of one burst may be joined.
      await new Promise(setImmediate);
    }
  };
  const rig = await start({ adapters: [fakeAdapter({ script })] });
  const session = await rig.gateway.sessions.create();
  await session.send("count").result;
  const events = (query = "", headers = {}) =>
    rig.fetch(`GET /api/v1/sessions/${session.id}/events${query}`, undefined, { headers });
  return { rig, session, events };
}

const numbersIn = (frames) =>
  frames.filter(({ type }) => type === "text_delta").map(({ text }) => Number(text));

test("a failover and a failure, in Switchyard's names, as the OpenAPI document has them", async () => {
  const spent = fakeAdapter({
    id: "spent",
    script: { failure: { kind: "quota", message: "Spent." } },
  });
  const script = ({ emit }) => {
    emit({ type: "diagnostic", text: "noise" });
    emit({ type: "raw", event: { odd: true } });
    emit({
      type: "tool",
      id: "call",
      status: "completed",
      kind: "read",
      name: "cat",
      title: "cat a",
    });
    emit({ type: "text", text: "line one\nline two" });
    return { failure: { kind: "other", message: "It broke." } };
  };
  const rig = await start({ adapters: [spent, fakeAdapter({ script })] });
  const { eventsUrl } = await rig.json("POST /sessions", { provider: "auto", prompt: "go" });
  const frames = await readUntil(await rig.fetch(`GET ${eventsUrl}`), "result");

  for (const frame of frames) expect(frameSchema.parse(frame)).toEqual(frame);
  expect(
    frames.filter(({ type }) => !["session", "usage", "billing"].includes(type)),
  ).toMatchObject([
    { type: "ready" },
    { type: "created", provider: "auto" },
    { type: "queued", prompt: "go" },
    { type: "started" },
    { type: "state", state: "busy" },
    { type: "process_start", provider: "spent" },
    { type: "attempt_ended", agent: "spent", attempt: 1 },
    { type: "process_exit", provider: "spent" },
    { type: "failover", from: "spent", to: "fake" },
    { type: "process_start", provider: "fake" },
    { type: "stderr", text: "noise" },
    { type: "raw", payload: { odd: true } },
    { type: "tool", toolCallId: "call" },
    { type: "text_start" },
    { type: "text_delta", text: "line one\nline two" },
    { type: "text_end" },
    { type: "attempt_ended", agent: "fake", attempt: 2 },
    { type: "text", text: "line one\nline two" },
    { type: "error", message: "It broke." },
    { type: "process_exit", provider: "fake" },
    { type: "result", result: { ok: false } },
  ]);
  expect(frames.findLast(({ type }) => type === "session").providerSessionId).toBeTruthy();
});

test("a new reader gets the last 500 events, and after=0 gets them all", async () => {
  const { events } = await counted(1200);
  const replay = await readUntil(await events(), "state");
  const cursors = new Set(replay.slice(1).map(({ id }) => parseInt(id)));
  expect([cursors.size, numbersIn(replay).at(-1)]).toEqual([500, 1199]);
  expect(numbersIn(await readUntil(await events("?after=0"), "result"))).toEqual([
    ...Array(1200).keys(),
  ]);
});

test("Last-Event-ID resumes after any frame, with no gap or repeat", async () => {
  const { events } = await counted(3);
  const [, ...all] = await readUntil(await events(), "result");
  expect(all.some(({ id }) => id.includes("."))).toBe(true);
  for (const [index, { id }] of all.slice(0, -1).entries()) {
    const [, ...rest] = await readUntil(
      await events("?after=0", { "Last-Event-ID": id }),
      "result",
    );
    expect(rest).toEqual(all.slice(index + 1));
  }
  expect((await events("", { "Last-Event-ID": "soon" })).status).toBe(400);
});

test("a stalled reader holds a few pages at most, and misses nothing", async () => {
  const { rig, events } = await counted(600, 100_000);
  const reads = vi.spyOn(rig.gateway.sessions, "events");
  const stalled = await events("?after=0");
  await vi.waitFor(() => expect(reads).toHaveBeenCalled());
  for (let n = 0; n < 50; n++) await rig.json("GET /health");
  const readAhead = reads.mock.calls.length;

  const numbers = [];
  for await (const frame of framesIn(stalled)) {
    if (frame.type === "text_delta" && numbers.push(Number(frame.text)) === 600) break;
  }
  expect(numbers).toEqual([...Array(600).keys()]);
  // The 60 MB take 15 pages; the sockets' buffers hold two or three.
  expect(readAhead).toBeLessThanOrEqual(4);
});

test("a reader that hangs up leaves no listener, and a closing gateway ends the stream", async () => {
  const { rig, events } = await counted(1);
  const stop = vi.fn();
  vi.spyOn(rig.gateway, "on").mockReturnValueOnce(stop);
  await readUntil(await events(), "result");
  await vi.waitFor(() => expect(stop).toHaveBeenCalled());

  const open = await events();
  await rig.gateway.close();
  expect(numbersIn(await readUntil(open))).toEqual([0]);
});

test("a reader sits out a journal that cannot be written", async () => {
  const journal = memoryJournal();
  const rig = await start({ journal });
  const { eventsUrl } = await rig.json("POST /sessions", { provider: "auto", prompt: "go" });
  vi.spyOn(journal, "events").mockThrowOnce(new StitchworkError("JOURNAL_UNAVAILABLE", "Full."));
  const frames = await readUntil(await rig.fetch(`GET ${eventsUrl}`), "result");
  expect(frames.at(-1).result.ok).toBe(true);
});
