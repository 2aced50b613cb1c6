import { fakeAdapter } from "@stitchwork/core/testing";
import { expect, test, vi } from "vitest";

import { PNG, readUntil } from "../../fixtures/rig.ts";
import { start } from "../../fixtures/start.ts";

const image = (mimeType, data) => ({
  name: "shot",
  mimeType,
  dataUrl: `data:${mimeType};base64,${data}`,
});

test.each(["/api/v1", ""])("a session's whole life under %j", async (root) => {
  const rig = await start({
    prefix: "/in",
    adapters: [fakeAdapter(), fakeAdapter({ id: "codex" })],
  });
  expect(await rig.json(`GET ${root}/health`)).toMatchObject({ ok: true });

  const created = await rig.json(`POST ${root}/sessions`, { prompt: "hello", cwd: "", model: "" });
  const path = `${root}/sessions/${created.id}`;
  expect(created).toMatchObject({
    status: 201,
    provider: "codex",
    executable: "codex",
    cwd: rig.cwd,
    state: "busy",
    createdAt: expect.stringMatching(/^\d{4}-.*Z$/),
    eventsUrl: `/in/api/v1/sessions/${created.id}/events`,
  });
  await readUntil(await rig.fetch(`GET ${path}/events`), "result");
  expect(await rig.json(`GET ${path}`)).toMatchObject({
    state: "idle",
    activeTurnId: null,
    providerSessionId: expect.any(String),
  });

  const receipt = await rig.json(`POST ${path}/messages`, { message: "again" });
  expect(receipt).toMatchObject({ accepted: true, delivery: "started" });
  expect(await rig.gateway.sessions.turn(receipt.turnId).result).toMatchObject({ output: "again" });
  expect((await rig.json(`GET ${root}/sessions`)).sessions).toHaveLength(1);

  const stream = await rig.fetch(`GET ${path}/events`);
  expect(await rig.json(`DELETE ${path}`)).toMatchObject({ deleted: true });
  expect((await readUntil(stream)).at(-1)).toMatchObject({ type: "state", state: "closed" });
  expect(await rig.json(`GET ${path}`)).toMatchObject({ status: 404, code: "SESSION_NOT_FOUND" });
  expect((await rig.json(`GET ${root}/sessions`)).sessions).toEqual([]);
  expect((await rig.gateway.sessions.events({ sessionId: created.id })).events).toEqual([]);
});

test("Switchyard's fields reach the agent as they do there", async () => {
  const adapters = [fakeAdapter({ id: "codex" }), fakeAdapter({ id: "claude" })];
  const rig = await start({ adapters });
  for (const { id } of adapters) {
    const body = {
      provider: id,
      executable: id,
      model: "m",
      systemPrompt: "Be brief",
      prompt: "hi",
    };
    await readUntil(
      await rig.fetch(`GET ${(await rig.json("POST /sessions", body)).eventsUrl}`),
      "result",
    );
  }
  expect(adapters.map(({ turns }) => turns[0].options)).toMatchObject([
    { model: "m", systemPrompt: "Be brief" },
    { model: "m", systemPrompt: { append: "Be brief" } },
  ]);
  expect((await rig.json("GET /api/v1/providers")).providers).toMatchObject([
    { id: "codex", available: true },
    { id: "claude", available: true },
  ]);
});

test.each([
  [{ provider: "nobody" }, 400, /nobody/],
  [{ cwd: "missing" }, 400, /no folder/],
  [{ provider: "fake", executable: "/opt/other" }, 400, /agents\.fake\.binary/],
  [{ permissions: "all" }, 400, /^permissions/],
  [{ provider: "absent" }, 503, /not installed/],
  [{ prompt: "hi", attachments: [image("image/gif", PNG)] }, 400, /image\/gif/],
])("%j is refused, and leaves no session", async (body, status, error) => {
  const adapters = [fakeAdapter(), fakeAdapter({ id: "absent", isInstalled: () => false })];
  const rig = await start({ adapters });
  expect(await rig.json("POST /sessions", body)).toMatchObject({
    status,
    error: expect.stringMatching(error),
  });
  expect((await rig.json("GET /sessions")).sessions).toEqual([]);
});

test.each([
  [true, "steered"],
  [false, "queued"],
])("where steering is %s, a message to a busy session is %s", async (canSteer, delivery) => {
  const agent = fakeAdapter({
    script: ({ text, emit, stopped }) => {
      emit({ type: "text", text });
      return text === "work" ? stopped : undefined;
    },
  });
  const open = async (...args) => ({
    ...(await agent.open(...args)),
    ...(!canSteer && { steer: undefined }),
  });
  const rig = await start({ adapters: [{ ...agent, open }] });
  const { id } = await rig.json("POST /sessions", { prompt: "work" });
  await vi.waitFor(() => expect(agent.turns).toHaveLength(1));

  expect(await rig.json(`POST /sessions/${id}/messages`, { text: "more" })).toMatchObject({
    delivery,
  });
  const last = await rig.json(`POST /sessions/${id}/messages`, { text: "last", queue: true });
  expect(last.delivery).toBe("queued");
  expect(await rig.json(`POST /sessions/${id}/interrupt`)).toMatchObject({ interrupted: true });
  await rig.gateway.sessions.turn(last.turnId).result;

  expect(agent.turns[0].steering).toEqual(canSteer ? ["more"] : []);
  expect(agent.turns.map(({ text }) => text)).toEqual(
    canSteer ? ["work", expect.stringMatching(/\nmore\n\nlast$/)] : ["work", "more", "last"],
  );
});

test("images are checked, reach the agent, and stay out of the event stream", async () => {
  const agent = fakeAdapter();
  const rig = await start({ adapters: [agent] });
  const { id, eventsUrl } = await rig.json("POST /sessions", {});
  const send = async (attachments) =>
    (await rig.json(`POST /sessions/${id}/messages`, { attachments, queue: true })).status;
  const base64 = (text) => Buffer.from(text, "latin1").toString("base64");
  const pngOf = (length) =>
    image("image/png", Buffer.concat([Buffer.from(PNG, "base64")], length).toString("base64"));

  expect(await send([image("image/png", PNG)])).toBe(202);
  const frames = await readUntil(await rig.fetch(`GET ${eventsUrl}`), "result");
  expect(agent.turns[0].attachments).toEqual([{ name: "shot", mediaType: "image/png", data: PNG }]);
  expect(frames.find(({ type }) => type === "queued").attachments).toEqual([
    { name: "shot", mimeType: "image/png" },
  ]);
  expect(JSON.stringify(frames)).not.toContain(PNG);

  expect(
    await send([
      image("image/jpeg", base64("\xff\xd8\xff\xe0")),
      image("image/gif", base64("GIF89a")),
      image("image/webp", base64("RIFF1234WEBP")),
    ]),
  ).toBe(202);
  expect(await send(Array(8).fill(pngOf(6 * 1024 * 1024)))).toBe(202);
  expect(await send([pngOf(6 * 1024 * 1024 + 1)])).toBe(413);
  expect(await send(Array(9).fill(image("image/png", PNG)))).toBe(400);
  expect(await send([image("image/webp", base64("RIFF1234WAVE"))])).toBe(400);
  expect(await send([image("image/svg+xml", base64("<svg/>"))])).toBe(400);
  expect(await send([{ ...image("image/png", PNG), dataUrl: "shot.png" }])).toBe(400);
  expect(await send([])).toBe(400);
});

test("only a session that opted in is asked; the others get the server's mode", async () => {
  const script = async ({ requestPermission }) =>
    String((await requestPermission({ kind: "execute", name: "shell", title: "make" })).allowed);
  const rig = await start({
    adapters: [fakeAdapter({ script })],
    http: { token: false, permissions: "approve-edits" },
  });
  const answerOf = async ({ eventsUrl }) =>
    (await readUntil(await fetch(rig.url + eventsUrl), "text")).at(-1).text;

  const silent = await rig.json("POST /sessions", { prompt: "build" });
  expect([silent.permissions, await answerOf(silent)]).toEqual(["approve-edits", "false"]);

  const asked = await rig.json("POST /sessions", { prompt: "build", interactive: true });
  const { request } = (
    await readUntil(await fetch(rig.url + asked.eventsUrl), "permission_requested")
  ).at(-1);
  expect((await rig.json("GET /api/v1/permissions")).permissions).toEqual([request]);
  const allow = () =>
    rig.json(`POST /api/v1/permissions/${request.id}`, { decision: "allow_once" });
  expect(await allow()).toMatchObject({ status: 200, state: "resolved" });
  expect(await answerOf(asked)).toBe("true");
  expect(await allow()).toMatchObject({ status: 409 });
});
