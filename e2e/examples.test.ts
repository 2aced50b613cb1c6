// Each example runs as the program that it is, on the real CLIs.
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { testAdapter } from "stitchwork/testing";
import { describe, expect, onTestFinished, test } from "vitest";

import codexExec from "../examples/adapter-package/index.js";
import { DIALECTS } from "./support/fleet.ts";
import { eventually, startProgram } from "./support/program.ts";
import { startRedis } from "./support/redis.ts";
import { createSandbox } from "./support/sandbox.ts";
import { recall } from "./support/steps.ts";

const EXAMPLES = join(import.meta.dirname, "../examples");
const LIMIT = { type: "error", error: "usage-limit" } as const;

/** A user who has only these agents. */
async function newUser(agents, more = {}) {
  const sandbox = await createSandbox(agents.map((id) => DIALECTS[id]()));
  onTestFinished(() => sandbox.close());
  const settings = Object.keys(DIALECTS).map((id) => [
    id,
    agents.includes(id) ? { model: sandbox.model(id).model } : { enabled: false },
  ]);
  const config = { agents: { ...Object.fromEntries(settings), ...more } };
  mkdirSync(join(sandbox.home, ".stitchwork"));
  writeFileSync(join(sandbox.home, ".stitchwork/config.json"), JSON.stringify(config));

  const cwd = sandbox.project();
  function start(example, args = [], variables = {}) {
    const words = ["--conditions=@stitchwork/source", join(EXAMPLES, example), ...args];
    return startProgram(process.execPath, words, { cwd, env: { ...sandbox.env, ...variables } });
  }
  return { ...sandbox, cwd, start };
}

test("embed", async () => {
  const user = await newUser(["codex"]);
  user.model("codex").script({ type: "text", text: "It stitches." });
  expect(await user.start("embed.ts").finished()).toBe("It stitches.\ncodex used 120 tokens.\n");
});

test("stream with failover", async () => {
  const user = await newUser(["claude", "codex"]);
  user.model("claude").script([{ type: "write", path: "NOTES.md", content: "npm test\n" }, LIMIT]);
  user.model("codex").script({ type: "text", text: "The notes are complete." });

  expect(await user.start("stream.ts").finished()).toMatch(
    /> .*NOTES\.md\s+claude stopped \(quota\), so codex takes over\.\s+The notes are complete\.\s+Changed: NOTES\.md/,
  );
  expect(readFileSync(join(user.cwd, "NOTES.md"), "utf8")).toBe("npm test\n");
});

test("three typed reviews, in parallel", async () => {
  const agents = ["claude", "codex", "gemini"];
  const user = await newUser(agents);
  for (const agent of agents) {
    user.model(agent).script(async () => {
      // Nobody gets an answer until all three have asked.
      await eventually(() => agents.every((id) => user.model(id).requests.length > 0));
      const findings = [{ line: 7, problem: `seen by ${agent}` }];
      return { type: "json", value: { verdict: "revise", findings } };
    });
  }
  const printed = await user.start("reviews.ts", ["retry.ts"]).finished();
  for (const agent of agents) {
    expect(printed).toContain(`${agent}: revise\n  retry.ts:7 seen by ${agent}\n`);
  }
});

test("the HTTP app, mounted in another server", async () => {
  const user = await newUser(["codex"]);
  const [address] = await user.start("mount.ts", [], { PORT: "0" }).printed(/http:\S+/);
  const { origin, searchParams } = new URL(address);
  const headers = { authorization: `Bearer ${searchParams.get("token")}` };

  expect(await (await fetch(origin)).text()).toContain("Your own routes");
  expect((await fetch(`${origin}/agents/api/v1/providers`)).status).toBe(401);
  expect(await (await fetch(`${origin}/agents`, { headers })).text()).toContain("Stitchwork lab");
  const run = await fetch(`${origin}/agents/api/v1/runs`, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify({ prompt: "Hello" }),
  });
  expect(await run.json()).toMatchObject({ ok: true, output: "codex says: Hello" });
});

describe("a third party's adapter", () => {
  const replies = {
    echo: [],
    recall,
    write: [{ type: "write", path: "hello.txt", content: "hello\n" }],
    hang: { type: "hang" },
    limit: LIMIT,
  };

  testAdapter({
    test,
    cannot: { ask: "codex exec takes its mode as a flag.", count: "The example reads plain text." },
    async setUp() {
      const user = await newUser(["codex"]);
      const server = user.model("codex");
      return {
        adapter: codexExec,
        env: user.env,
        cwd: user.cwd,
        settings: { model: server.model },
        behave: (behaviour) => server.script(replies[behaviour]),
      };
    },
  });

  test("is loaded by package name, and leaves the vendor's config alone", async () => {
    const name = "stitchwork-adapter-codex-exec";
    const user = await newUser(["codex"], { "codex-exec": { adapter: name } });
    const modules = join(user.home, ".stitchwork/node_modules");
    mkdirSync(modules);
    symlinkSync(join(EXAMPLES, "adapter-package"), join(modules, name));
    const vendorConfig = () => readFileSync(join(user.home, ".codex/config.toml"), "utf8");
    const before = vendorConfig();

    const args = ["run", "--agent", "codex-exec", "--permissions", "approve-all", "Hello"];
    const printed = await user.start("../packages/cli/src/main.ts", args).finished();
    expect(printed).toBe("codex says: Hello\n");
    expect(vendorConfig()).toBe(before);
  });
});

describe("a fleet of two machines", () => {
  async function startFleet() {
    const redis = await startRedis();
    onTestFinished(() => redis.close());
    const variables = { REDIS_URL: redis.url };
    const machines = [await newUser(["claude"]), await newUser(["claude"])];
    const workers = machines.map((machine) => machine.start("fleet/worker.ts", [], variables));
    await Promise.all(workers.map((worker) => worker.printed(/Waiting for tasks/)));
    return {
      machines,
      workers,
      models: machines.map((machine) => machine.model("claude")),
      submit: (prompts) => machines[0].start("fleet/submit.ts", prompts, variables).finished(),
    };
  }

  test("keeps one limit exactly", async () => {
    const { models, submit } = await startFleet();
    for (const model of models) {
      model.script(async () => {
        // Neither worker may finish before the other has joined in.
        await eventually(() => models.every(({ requests }) => requests.length > 0));
        return { type: "text", text: "Done" };
      });
    }
    const prompts = Array.from({ length: 12 }, (_, index) => `Task ${index}`);
    const answers = (await submit(prompts)).trim().split("\n");

    expect(answers.filter((answer) => answer === "Done")).toHaveLength(5);
    expect(answers.filter((answer) => answer.includes("No agent can take this"))).toHaveLength(7);
    expect(models.flatMap(({ requests }) => requests)).toHaveLength(5);
  });

  test("finishes a killed worker's job on the other", async () => {
    const { machines, workers, models, submit } = await startFleet();
    for (const model of models) model.script({ type: "hang" });
    const answer = submit(["Fix the test"]);
    await eventually(() => models.some(({ requests }) => requests.length > 0));

    const [victim, survivor] = models[0].requests.length > 0 ? [0, 1] : [1, 0];
    models[survivor].script({ type: "text", text: "Fixed" });
    workers[victim].child.kill("SIGKILL");
    await once(workers[victim].child, "exit");

    expect(await answer).toBe("Fixed\n");
    await workers[survivor].printed(/Job 1: done by claude/);
    await eventually(() => machines[victim].pids((line) => line.includes("claude")).length === 0);
  });
});
