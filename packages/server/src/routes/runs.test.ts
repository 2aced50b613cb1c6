import { fakeAdapter } from "@stitchwork/core/testing";
import { expect, test, vi } from "vitest";

import { readUntil } from "../../fixtures/rig.ts";
import { start } from "../../fixtures/start.ts";

const endless = () => fakeAdapter({ script: ({ stopped }) => stopped });

test("a run answers with its result, typed if a schema is given, and is listed", async () => {
  const rig = await start();
  const typed = { prompt: "x", schema: { type: "object" } };
  expect(await rig.json("POST /api/v1/runs", { prompt: "hi" })).toMatchObject({
    ok: true,
    output: "hi",
  });
  expect(await rig.json("POST /api/v1/runs", { promt: "hi" })).toMatchObject({ status: 400 });
  expect(await rig.json("POST /api/v1/runs", {})).toMatchObject({ status: 400 });
  expect((await rig.json("GET /api/v1/runs?limit=5")).runs).toMatchObject([
    { agent: "fake", ok: true },
  ]);

  const other = await start({ adapters: [fakeAdapter({ script: '{"sum":3}' })] });
  expect(await other.json("POST /api/v1/runs", typed)).toMatchObject({ data: { sum: 3 } });
});

test("a streamed run loses no event, however quick it is", async () => {
  const rig = await start();
  const frames = await readUntil(await rig.fetch("POST /api/v1/runs/stream", { prompt: "hi" }));
  expect(frames[0].type).toBe("queued");
  expect(frames.find(({ type }) => type === "text_delta").text).toBe("hi");
  expect(frames.at(-1)).toMatchObject({ type: "result", result: { ok: true } });
});

test.each([
  ["/api/v1/runs", { prompt: "work" }],
  ["/api/v1/runs/stream", { prompt: "work" }],
  ["/api/launch", { skill: "explain" }],
])("hanging up on %s cancels the work", async (path, body) => {
  const agent = endless();
  const rig = await start({ adapters: [agent] });
  const client = new AbortController();
  rig.fetch(`POST ${path}`, body, { signal: client.signal }).catch(() => {});
  await vi.waitFor(() => expect(agent.turns).toHaveLength(1));
  client.abort();
  await vi.waitFor(async () =>
    expect((await rig.json("GET /api/runs")).runs).toMatchObject([{ failure: "cancelled" }]),
  );
});

test("a started run outlives its request, and can be looked at and cancelled", async () => {
  const agent = endless();
  const rig = await start({ adapters: [agent] });
  const { id, status } = await rig.json("POST /api/v1/runs/start", { prompt: "work" });
  await vi.waitFor(() => expect(agent.turns).toHaveLength(1));
  expect([status, (await rig.json(`GET /api/v1/runs/${id}`)).state]).toEqual([202, "running"]);
  expect(await rig.json(`POST /api/v1/runs/${id}/cancel`)).toMatchObject({
    state: "cancelled",
    result: { ok: false },
  });
  expect(await rig.json("GET /api/v1/runs/unknown")).toMatchObject({ status: 404 });
});

test("the launcher runs one skill at a time, until it is cancelled", async () => {
  const rig = await start({ adapters: [endless()] });
  const launch = () => rig.json("POST /api/launch", { skill: "explain", input: "this" });
  const first = launch();
  await vi.waitFor(async () =>
    expect(await rig.json("GET /api/launch/status")).toMatchObject({
      running: true,
      agent: "fake",
    }),
  );
  expect(await launch()).toMatchObject({ status: 409 });
  expect(await rig.json("POST /api/launch/cancel")).toMatchObject({ cancelled: true });
  expect(await first).toMatchObject({ status: 200, ok: false, cancelled: true });
  expect(await rig.json("GET /api/launch/status")).toEqual({ status: 200, running: false });
  expect(await rig.json("POST /api/launch/cancel")).toMatchObject({ cancelled: false });
});

test("the launcher reports success, refusal and mistakes", async () => {
  const rig = await start({ agents: { fake: { limits: { requests: 1 } } } });
  const launch = (body) => rig.json("POST /api/launch", { skill: "explain", ...body });
  expect(await launch({ skill: "none" })).toMatchObject({ status: 400 });
  expect(await launch({ agent: "nobody" })).toMatchObject({ status: 400 });
  expect(await launch({ input: "closures" })).toMatchObject({
    ok: true,
    agent: "fake",
    output: expect.stringContaining("closures"),
    tokens: expect.any(Number),
    estimated: true,
    fallbacks: [],
  });
  expect(await launch({})).toMatchObject({
    ok: false,
    refused: true,
    reason: expect.stringContaining("fake"),
  });
});

test("quota shows a hold, which can be cleared", async () => {
  const script = { failure: { kind: "quota", message: "Spent." } };
  const rig = await start({ adapters: [fakeAdapter({ script })] });
  await rig.gateway.run({ prompt: "a secret prompt" });
  const state = await rig.json("GET /api/state");
  expect(state).toMatchObject({
    now: expect.any(Number),
    readOnly: false,
    agents: [
      { id: "fake", enabled: true, available: true, quota: { coolingUntil: expect.any(Number) } },
    ],
  });
  expect(JSON.stringify(state)).not.toContain("secret");
  await rig.json("POST /api/v1/quota/clear", { agent: "fake" });
  expect(await rig.json("GET /api/v1/quota")).toMatchObject({
    windowMinutes: 300,
    agents: [{ hold: null }],
  });
});

test("skills are listed with their prompts in the API, and without them for the lab", async () => {
  const rig = await start();
  expect((await rig.json("GET /api/v1/skills")).skills[0]).toHaveProperty("template");
  expect(Object.keys((await rig.json("GET /api/skills")).skills[0])).toEqual([
    "name",
    "description",
    "agents",
  ]);
});

test("an error does not repeat a huge field, and still ends with the next step", async () => {
  const rig = await start();
  const { status, error } = await rig.json("POST /api/v1/quota/clear", { agent: "x".repeat(1e6) });
  expect([status, error.length < 3000]).toEqual([400, true]);
  expect(error).toMatch(/Use one of: fake\.$/);
});

test("the lab gets the last 20 attempts, newest first", async () => {
  const rig = await start({ adapters: [fakeAdapter(), fakeAdapter({ id: "last" })] });
  for (let count = 0; count < 20; count++) await rig.gateway.run({ prompt: "hi", agent: "fake" });
  await rig.gateway.run({ prompt: "hi", agent: "last" });
  for (const route of ["GET /api/runs", "GET /api/state"]) {
    const { runs } = await rig.json(route);
    expect(runs.map(({ agent }) => agent)).toEqual(["last", ...Array(19).fill("fake")]);
  }
});

test("a run is followed up, listed, read and deleted through the history", async () => {
  const rig = await start();
  const { sessionId } = await rig.json("POST /api/v1/runs", { prompt: "Add a cart" });
  const next = await rig.json("POST /api/v1/runs", {
    prompt: "Go on",
    resume: sessionId,
    verify: "true",
  });
  expect(next).toMatchObject({
    sessionId,
    verified: true,
    output: expect.stringContaining("Add a cart"),
  });
  expect((await rig.json("GET /api/v1/history?limit=1")).sessions).toMatchObject([
    { id: sessionId },
  ]);
  expect((await rig.json(`GET /api/v1/history/${sessionId}`)).messages[0].text).toBe("Add a cart");
  expect(await rig.json(`POST /api/v1/history/${sessionId}/undo`)).toMatchObject({
    status: 404,
    code: "CHANGES_NOT_FOUND",
  });
  await rig.json(`DELETE /api/v1/history/${sessionId}`);
  expect((await rig.json("GET /api/v1/history")).sessions).toEqual([]);
});
