// The caller's own tools and variables, on the four real CLIs.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { createGateway, sqliteJournal, sqliteStore } from "@stitchwork/core";
import { jsonSchema, tool } from "ai";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import * as z from "zod";

import { AGENTS, DIALECTS, optionsFor } from "./support/fleet.ts";
import { eventually, startProgram } from "./support/program.ts";
import { createSandbox } from "./support/sandbox.ts";
import { PIXEL, shell } from "./support/steps.ts";

const sandbox = await createSandbox(AGENTS.map((id) => DIALECTS[id]()));
const cwd = sandbox.project();
const untrusted = sandbox.project();
const gateway = createGateway({
  ...optionsFor(sandbox, AGENTS),
  cwd,
  trustProject: (folder) => folder === cwd,
  journal: sqliteJournal(join(sandbox.home, "journal.db")),
  ledger: sqliteStore(join(sandbox.home, "ledger.db")),
});

beforeEach(async () => {
  for (const id of AGENTS) sandbox.model(id).reset();
  await gateway.clearHolds();
});

afterAll(async () => {
  await gateway.close();
  const left = sandbox.processes();
  await sandbox.close();
  expect(left).toEqual([]);
});

const call = (name, args = {}) => ({ type: "mcp", server: "host", tool: name, args });
const callsIn = (turn) =>
  gateway.history.transcript(turn.sessionId).filter(({ role }) => role === "tool");

/** The same definitions each time, so that one run's spare can serve the next. */
function toolsFor(owner, log = []) {
  return {
    lookup: tool({
      description: "Finds an order of the aardvark shop",
      inputSchema: z.object({ id: z.string().refine((id) => id !== "bad", "no such form") }),
      execute: async ({ id }) => {
        log.push(`lookup ${id}`);
        if (id === "lost") throw new Error("The warehouse is closed");
        return { id, owner };
      },
    }),
    "refund-order": tool({
      inputSchema: jsonSchema({
        type: "object",
        properties: { cents: { type: "integer" } },
        required: ["cents"],
      }),
      needsApproval: ({ cents }) => cents > 100,
      execute: ({ cents }) => `Refunded ${log.push(`refund ${cents}`) && cents}`,
    }),
    take_photo: tool({
      inputSchema: z.object({}),
      execute: () => PIXEL.toString("base64"),
      toModelOutput: ({ output }) => ({
        type: "content",
        value: [{ type: "file", mediaType: "image/png", data: { type: "data", data: output } }],
      }),
    }),
    wait: tool({
      inputSchema: z.object({}),
      execute: (_, { abortSignal }) =>
        new Promise((resolve) => {
          log.push("waiting");
          abortSignal.addEventListener("abort", () => resolve(log.push("aborted")));
        }),
    }),
  };
}

describe.each(AGENTS)("%s", (agent) => {
  const model = sandbox.model(agent);
  const run = (request) => gateway.run({ agent, prompt: "Go", ...request });

  test("calls the AI SDK's tools, hears their errors, and asks only where they say so", async () => {
    const [log, asked] = [[], []];
    model.script([
      call("lookup", { id: "a1" }),
      call("lookup", { id: "bad" }),
      call("lookup", { id: "lost" }),
      call("refund-order", { cents: 5 }),
      call("refund-order", { cents: 500 }),
      call("refund-order", { cents: 900 }),
      { type: "text", text: "Done" },
    ]);
    const result = await run({
      tools: toolsFor("Ada", log),
      onPermission: ({ name, input }) => asked.push([name, input]) > 0 && input.cents === 500,
    });

    expect(result).toMatchObject({
      ok: true,
      output: "Done",
      warnings: [],
      denied: [{ name: "refund-order", by: "caller" }],
    });
    expect(model.requests[0].raw).toContain("aardvark shop");
    expect(log).toEqual(["lookup a1", "lookup lost", "refund 5", "refund 500"]);
    expect(asked).toEqual([
      ["refund-order", { cents: 500 }],
      ["refund-order", { cents: 900 }],
    ]);
    const heard = [
      /Ada/,
      /no such form/,
      /warehouse is closed/,
      /Refunded 5\b/,
      /Refunded 500/,
      /refused/,
    ];
    expect(model.requests.at(-1).toolResults).toEqual(
      heard.map((each) => expect.stringMatching(each)),
    );
    expect(callsIn(result).slice(0, 4)).toMatchObject([
      {
        name: "lookup",
        mcpServer: "host",
        input: { id: "a1" },
        status: "completed",
        output: expect.stringContaining("Ada"),
      },
      { name: "lookup", input: { id: "bad" }, status: "failed" },
      { name: "lookup", input: { id: "lost" }, status: "failed" },
      { name: "refund-order", input: { cents: 5 }, status: "completed" },
    ]);
  });

  test("takes the next run on a process that is already there, with that run's functions", async () => {
    const agents = () => sandbox.pids((line) => line.includes(agent));
    let before, during;
    model.script(({ toolResults: [found] }) => {
      during = agents();
      return found ? { type: "text", text: found } : call("lookup", { id: "a1" });
    });
    // A spare opens some time after a run, and nothing says when it has.
    for (const owner of ["Grace", "Alan", "Barbara", "Donald"]) {
      await sleep(1000);
      before = agents();
      expect((await run({ tools: toolsFor(owner) })).output).toContain(owner);
      if (during.every((pid) => before.includes(pid))) break;
    }
    expect(during.length).toBeGreaterThan(0);
    expect(before).toEqual(expect.arrayContaining(during));
  });

  test("keeps apart the tools of runs that overlap", async () => {
    const prompts = new Set();
    model.script(async ({ prompt, toolResults: [found] }) => {
      prompts.add(prompt);
      await eventually(() => prompts.size === 3);
      return found ? { type: "text", text: found } : call("lookup", { id: "a1" });
    });
    const lookup = {
      description: "Finds a zebra",
      inputSchema: z.object({ id: z.string() }),
      execute: () => "Edsger",
    };
    const log = [];
    const [first, second, third] = await Promise.all([
      run({ prompt: "Run one", tools: toolsFor("Ada", log) }),
      run({ prompt: "Run two", tools: { lookup }, permissions: "deny-all" }),
      run({ prompt: "Run three" }),
    ]);

    expect([first, second, third].map(({ output }) => output.match(/Ada|Edsger/g))).toEqual([
      ["Ada"],
      ["Edsger"],
      null,
    ]);
    expect(log).toEqual(["lookup a1"]);
    const seenBy = (words) => [
      ...new Set(
        model.requests
          .filter(({ prompt }) => prompt.includes(words))
          .flatMap(({ raw }) => raw.match(/aardvark|zebra/g) ?? []),
      ),
    ];
    expect(["Run one", "Run two", "Run three"].map(seenBy)).toEqual([["aardvark"], ["zebra"], []]);
  });

  test("sees a tool's image, and a cancel reaches a running tool", async () => {
    const log = [];
    model.script(() => call(model.requests.length === 1 ? "take_photo" : "wait"));
    const turn = await gateway.start({ agent, prompt: "Go", tools: toolsFor("Ada", log) });
    await eventually(() => model.requests.length > 1);
    expect(model.requests[1].raw).toContain(PIXEL.toString("base64").slice(0, 20));
    await eventually(() => log.length > 0);
    await turn.cancel();
    expect(log).toEqual(["waiting", "aborted"]);
  });

  test("gives env to its commands, and none of it reaches the disk", async () => {
    const value = `okapi-${agent}-7731`;
    const filesWithIt = () =>
      spawnSync("grep", ["-rlF", value, join(sandbox.home, "..")], { encoding: "utf8" }).stdout;
    let during;
    model.script(({ toolResults: [printed] }) => {
      if (!printed) return shell("printenv TENANT | rev");
      during = filesWithIt();
      return { type: "text", text: printed };
    });
    const { output } = await run({ env: { TENANT: value }, permissions: "approve-all" });
    expect(output).toContain(execFileSync("rev", { input: value, encoding: "utf8" }).trim());
    expect([during, filesWithIt()]).toEqual(["", ""]);
  });
});

test("the tools go with the task at a failover, past a Gemini that does not trust the project", async () => {
  const log = [];
  sandbox
    .model("claude")
    .script([call("lookup", { id: "a1" }), { type: "error", error: "usage-limit" }]);
  sandbox
    .model("codex")
    .script([call("refund-order", { cents: 5 }), { type: "text", text: "Done" }]);
  const request = { prompt: "Go", cwd: untrusted, tools: toolsFor("Ada", log) };
  const result = await gateway.run({ ...request, prefer: ["gemini", "claude", "codex"] });

  expect(result).toMatchObject({ ok: true, attempts: [{ agent: "claude" }, { agent: "codex" }] });
  expect(log).toEqual(["lookup a1", "refund 5"]);
  expect(sandbox.model("codex").requests[0].prompt).toMatch(/lookup \{"id":"a1"\}\s+> .*Ada/);

  const named = await gateway.run({ ...request, agent: "gemini" });
  expect(named).toMatchObject({
    refused: true,
    failure: { message: expect.stringContaining("stitchwork trust") },
  });
  expect(sandbox.model("gemini").requests).toEqual([]);
});

describe("the example", () => {
  function start(example) {
    const agents = Object.fromEntries(
      AGENTS.map((id) => [id, { model: sandbox.model(id).model, enabled: id === "codex" }]),
    );
    mkdirSync(join(sandbox.home, ".stitchwork"), { recursive: true });
    writeFileSync(join(sandbox.home, ".stitchwork/config.json"), JSON.stringify({ agents }));
    const words = [
      "--conditions=@stitchwork/source",
      join(import.meta.dirname, "../examples", example),
    ];
    return startProgram(process.execPath, words, { cwd, env: sandbox.env }).finished();
  }

  test("tools.ts", async () => {
    sandbox
      .model("codex")
      .script([
        call("findOrder", { id: "A-17" }),
        call("refund", { id: "A-17", cents: 1250 }),
        { type: "text", text: "Refunded." },
      ]);
    expect(await start("tools.ts")).toBe(
      'Allowing refund {"id":"A-17","cents":1250}\nTicket 4711: Refunded.\nRefunded in all: 1250 cents\n',
    );
  });

  test("traces.ts", async () => {
    sandbox.model("codex").script([shell("ls"), { type: "text", text: "It stitches." }]);
    expect(await start("traces.ts")).toMatch(
      /^It stitches\.\nexplain .*\n {2}invoke_workflow stitchwork .*\n {4}invoke_agent codex .*240 tokens\n {6}execute_tool \w+ /,
    );
  });
});
