import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { jsonSchema, tool, zodSchema } from "ai";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { sqliteJournal } from "../index.ts";
import { fakeAdapter } from "../testing/index.ts";

async function connect({ mcpServers }) {
  const { url, headers } = mcpServers.find(({ name }) => name === "host");
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
  );
  onTestFinished(() => client.close());
  await client.listTools();
  return client;
}

/** An agent that calls the tool `it` with the prompt as its arguments, and answers with what it got. */
function caller(options = {}) {
  return fakeAdapter({
    async script(turn) {
      const client = await connect(turn.options);
      const { isError, content } = await client.callTool({
        name: "it",
        arguments: JSON.parse(turn.text),
      });
      return `${isError ? "error: " : ""}${content[0].text}`;
    },
    ...options,
  });
}

const empty = z.object({});
const runWith = (it, input = {}, more = {}) =>
  testGateway({ adapters: [caller()] }).run({
    prompt: JSON.stringify(input),
    tools: { it },
    ...more,
  });

const json = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const zod = z.object({ n: z.number() });
test.each([
  ["zod", zod],
  ["a JSON Schema", json],
  ["jsonSchema()", jsonSchema(json)],
  ["jsonSchema() of a promise", jsonSchema(Promise.resolve(json))],
  ["zodSchema()", zodSchema(zod)],
  ["a lazy schema", () => jsonSchema(json)],
])("arguments are validated by %s", async (_, inputSchema) => {
  const execute = vi.fn(({ n }) => n * 2);
  expect(await runWith(tool({ inputSchema, execute }), { n: 2 })).toMatchObject({
    output: "4",
    warnings: [],
  });
  expect((await runWith(tool({ inputSchema, execute }), { n: "2" })).output).toMatch(
    /^error: The arguments do not match/,
  );
  expect(execute).toHaveBeenCalledOnce();
});

test.each([
  ["nothing", () => {}, "null"],
  ["a big number", () => ({ id: 1n }), '{"id":"1"}'],
  [
    "a generator",
    async function* () {
      yield "half";
      yield "whole";
    },
    "whole",
  ],
  ["an error", () => Promise.reject(new Error("Closed")), "error: Closed"],
])("the model gets %s", async (_, execute, output) => {
  expect(await runWith({ inputSchema: empty, execute })).toMatchObject({ ok: true, output });
});

test.each([
  [false, { permissions: "deny-all" }, true],
  [false, { allowedTools: ["Read"] }, true],
  [false, { deny: ["mcp__host__it"] }, false],
  [false, { permissions: "approve-all", deny: ["mcp__host"] }, false],
  [true, {}, false],
  [true, { permissions: "approve-all" }, false],
  [true, { onPermission: () => true }, true],
  [true, { onPermission: () => true, deny: ["it"] }, false],
  [true, { onPermission: () => true, permissions: "deny-all" }, false],
  [() => Promise.reject(new Error("No idea")), { onPermission: () => true }, false],
])("with needsApproval %s and %j, whether it runs is %s", async (needsApproval, request, runs) => {
  const execute = vi.fn();
  const { output } = await runWith({ inputSchema: empty, needsApproval, execute }, {}, request);
  expect([execute.mock.calls.length > 0, output.startsWith("error")]).toEqual([runs, !runs]);
});

test("a slow call shows signs of life, and hears when the agent gives up", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const [beats, aborted] = [[], Promise.withResolvers()];
  async function execute({ n }, { signal }) {
    vi.advanceTimersByTime(30_000);
    if (n === 1) return "slow";
    signal.addEventListener("abort", aborted.resolve);
    return aborted.promise;
  }
  async function script({ options }) {
    const client = await connect(options);
    const onprogress = ({ progress }) => beats.push(progress);
    const { content } = await client.callTool({ name: "it", arguments: { n: 1 } }, { onprogress });
    const impatience = new AbortController();
    const givingUp = { signal: impatience.signal, onprogress: () => impatience.abort() };
    await client
      .callTool({ name: "it", arguments: { n: 2 } }, givingUp)
      .catch(() => aborted.promise);
    return content[0].text;
  }
  const gateway = testGateway({ adapters: [fakeAdapter({ script })] });
  const { output } = await gateway.run({
    prompt: "Go",
    tools: { it: { inputSchema: zod, execute } },
  });
  expect([output, beats[0]]).toEqual(["slow", 1]);
});

const good = { inputSchema: empty, execute() {} };
test.each([
  [{ tools: [good] }, /tools/],
  [{ tools: { it: { inputSchema: empty } } }, /tools\.it\.execute/],
  [{ tools: { it: { execute() {} } } }, /tools\.it\.inputSchema/],
  [{ tools: { "a b": good } }, /rename "a b"/],
  [{ tools: { it: { ...good, inputSchema: z.string() } } }, /tool it .*an object/],
  [{ tools: { it: { ...good, inputSchema: { type: "nonsense" } } } }, /tool it/],
  [{ tools: { it: good }, mcpServers: [{ name: "host", command: "x" }] }, /another name/],
])("%j is refused", async (request, message) => {
  await expect(
    testGateway({ adapters: [caller()] }).run({ prompt: "{}", ...request }),
  ).rejects.toThrow(message);
});

test("a spare serves the next run's functions, in that run's async context, and an old token is dead", async () => {
  const opened = [];
  const agent = caller({
    filesReadAtOpen: () => [],
    onOpen: (options) => void opened.push(options),
  });
  const gateway = testGateway({ adapters: [agent] });
  const store = new AsyncLocalStorage();
  const run = (name) =>
    store.run(name, () =>
      gateway.run({
        prompt: "{}",
        tools: { it: { inputSchema: empty, execute: () => [name, store.getStore()].join(" ") } },
      }),
    );

  expect((await run("one")).output).toBe("one one");
  await vi.waitUntil(() => opened.length === 2, 20_000);
  expect(await (await connect(opened[1])).callTool({ name: "it" })).toMatchObject({
    isError: true,
  });
  expect((await run("two")).output).toBe("two two");
  expect(agent.turns[1].options).toBe(opened[1]);
  await expect(connect(opened[0])).rejects.toMatchObject({ status: 404 });
});

test("a session keeps its tools from turn to turn, and what they change is listed", async () => {
  const gateway = testGateway({ adapters: [caller()] });
  execFileSync("git", ["init", "-q"], { cwd: gateway.cwd });
  const execute = ({ n }) => writeFileSync(join(gateway.cwd, `${n}.txt`), "");
  const session = await gateway.sessions.create({
    agent: "fake",
    tools: { it: { inputSchema: zod, execute } },
  });
  for (const n of [1, 2]) {
    expect((await session.send(JSON.stringify({ n })).result).changedFiles).toEqual([`${n}.txt`]);
  }
});

test("an agent that takes no servers is not used, and one that never connects is reported", async () => {
  const plain = fakeAdapter({ id: "plain", capabilities: { permissions: ["approve-reads"] } });
  const gateway = testGateway({ adapters: [plain, fakeAdapter()] });
  expect(await gateway.run({ prompt: "Go", prefer: ["plain"], tools: { it: good } })).toMatchObject(
    {
      agent: "fake",
      warnings: [expect.stringContaining("did not connect")],
    },
  );
  await expect(gateway.sessions.create({ agent: "plain", tools: { it: good } })).rejects.toThrow(
    "cannot take tools",
  );
});

test.each([{ tools: { it: good } }, { env: { TENANT: "okapi" } }])(
  "after a restart, a session with %j takes no turn",
  async (options) => {
    const path = join(tempFolder(), "journal.db");
    const agent = fakeAdapter();
    const first = testGateway({ adapters: [agent], journal: sqliteJournal(path) });
    const { id } = await first.sessions.create(options);
    await first.close();

    const second = testGateway({ adapters: [agent], journal: sqliteJournal(path) });
    expect((await second.sessions.get(id).send("Go").result).failure.kind).toBe(
      "conversation_lost",
    );
    expect(agent.turns).toEqual([]);
    expect(readFileSync(path, "latin1")).not.toContain("okapi");
  },
);
