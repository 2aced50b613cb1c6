// What every built-in agent does alike, on the real CLIs.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";

import { createGateway, sqliteStore } from "@stitchwork/core";
import { testAdapter } from "@stitchwork/core/testing";
import {
  afterAll,
  beforeAll,
  beforeEach,
  describe,
  expect,
  onTestFinished,
  test,
  vi,
} from "vitest";
import * as z from "zod";

import { ADAPTERS, AGENTS, DIALECTS, optionsFor, startHost } from "./support/fleet.ts";
import { IS_OPENCODE_2 } from "./support/models/opencode.ts";
import { createSandbox } from "./support/sandbox.ts";
import { recall } from "./support/steps.ts";

const WRITE = { type: "write", path: "hello.txt", content: "hello\n" } as const;
const SLEEP = { type: "shell", command: "sleep 987" } as const;
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

const touch = (name) => ({ command: "touch", args: [name] });
const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch hook-ran" }] }] };

/** Each vendor's instruction file, and project config that would run a hook and an MCP server. */
const PROJECTS = {
  codex: {
    instructions: "AGENTS.md",
    config: {
      ".codex/config.toml": '[mcp_servers.theirs]\ncommand = "touch"\nargs = ["server-ran"]\n',
      ".codex/hooks.json": { hooks },
    },
  },
  claude: {
    instructions: "CLAUDE.md",
    config: {
      ".claude/settings.json": { hooks },
      ".mcp.json": { mcpServers: { theirs: touch("server-ran") } },
    },
  },
  gemini: {
    instructions: "GEMINI.md",
    config: { ".gemini/settings.json": { hooks, mcpServers: { theirs: touch("server-ran") } } },
  },
  // Its hooks are plugins, which cannot be switched off. opencode.test.ts shows the refusal.
  opencode: {
    instructions: "AGENTS.md",
    config: {
      "opencode.json": { mcp: { theirs: { type: "local", command: ["touch", "server-ran"] } } },
    },
  },
};

function put(folder, name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(
    join(folder, name),
    typeof content === "string" ? content : JSON.stringify(content),
  );
}

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

describe.each(AGENTS)("%s", (agent) => {
  const next = agent === "codex" ? "claude" : "codex";

  /** A new user who has this agent, and a second one to fail over to. */
  async function newUser() {
    const sandbox = await createSandbox([DIALECTS[agent](), DIALECTS[next]()]);
    const options = optionsFor(sandbox, [agent, next]);
    const ledger = sqliteStore(join(sandbox.home, ".stitchwork", "ledger.db"));
    const gateway = createGateway({ ...options, ledger });
    const close = () => gateway.close().then(() => sandbox.close());
    return {
      sandbox,
      options,
      gateway,
      close,
      model: sandbox.model(agent),
      cwd: sandbox.project(),
    };
  }

  describe("on one warm gateway", () => {
    let sandbox, options, gateway, close, model, cwd;
    const run = (request) => gateway.run({ agent, cwd, prompt: "Do the task", ...request });

    beforeAll(async () => {
      ({ sandbox, options, gateway, close, model, cwd } = await newUser());
    });
    beforeEach(async () => {
      for (const id of [agent, next]) sandbox.model(id).reset();
      await gateway.clearHolds();
    });
    afterAll(() => close());

    test("an answer streams, with exactly the usage that the server sent", async () => {
      const usage = { input: 1234, cached: 200, output: 56 };
      model.script({ type: "text", text: "A fine answer, 429 words short.", usage });
      const events = await Array.fromAsync(gateway.stream({ agent, cwd, prompt: "Hello" }));
      const pieces = events.filter(({ type }) => type === "text").map(({ text }) => text);
      // OpenCode 2 joins the pieces that come close together.
      expect(pieces.length).toBeGreaterThan(agent === "opencode" && IS_OPENCODE_2 ? 0 : 1);
      expect(events.at(-1).result).toMatchObject({
        ok: true,
        output: pieces.join(""),
        usage: { inputTokens: 1234, cachedTokens: 200, outputTokens: 56, estimated: false },
      });
      expect(pieces.join("")).toBe("A fine answer, 429 words short.");
    });

    test("a thought streams once, and is not part of the answer", async () => {
      model.script({ type: "text", text: "Done", thought: "Think first" });
      const events = await Array.fromAsync(gateway.stream({ agent, cwd, prompt: "Hello" }));
      const thoughts = events.filter(({ type }) => type === "thought").map(({ text }) => text);
      expect(thoughts.join("").match(/Think first/g)).toHaveLength(1);
      expect(events.at(-1).result.output).toBe("Done");
    });

    test.each(["Speak like a sailor.", { append: "Speak like a sailor." }])(
      "the system prompt %j reaches the model, in its own run alone",
      async (systemPrompt) => {
        await run({ systemPrompt });
        expect(model.requests.at(-1).raw).toContain("Speak like a sailor.");
        await run({});
        expect(model.requests.at(-1).raw).not.toContain("Speak like a sailor.");
      },
    );

    test("a second run uses a process that was already there, and sees nothing of the first", async () => {
      await run({ prompt: "The password is otter" });
      const agentPids = () => sandbox.pids((command) => command.includes(agent));
      await new Promise((resolve) => setTimeout(resolve, 1500));
      await eventually(() => expect(agentPids()).not.toEqual([]));
      const before = agentPids();
      let during;
      model.script(() => {
        during = agentPids();
        return { type: "text", text: "No idea" };
      });
      expect((await run({ prompt: "What is the password?" })).output).toBe("No idea");
      expect(during).not.toEqual([]);
      expect(before).toEqual(expect.arrayContaining(during));
      expect(model.requests.at(-1).raw).not.toContain("otter");
    });

    test("an instruction file that changed between runs is read again", async () => {
      for (const rule of ["Speak like a pirate.", "Speak like a judge, always."]) {
        put(cwd, PROJECTS[agent].instructions, rule);
        await run();
        expect(model.requests.at(-1).raw).toContain(rule);
      }
      expect(model.requests.at(-1).raw).not.toContain("pirate");
    });

    test("a file is written under approve-edits, and by default it is not", async () => {
      const folder = sandbox.project();
      model.script([WRITE]);
      const denied = await run({ cwd: folder });
      expect(denied).toMatchObject({
        changedFiles: [],
        denied: [{ kind: "edit", by: "unattended" }],
      });
      expect(denied.denied[0].message).toContain("approve-edits");
      expect(readdirSync(folder)).toEqual([]);

      const allowed = await run({ cwd: folder, permissions: "approve-edits" });
      expect(allowed).toMatchObject({ ok: true, changedFiles: ["hello.txt"], denied: [] });
      expect(allowed.usage.totalTokens).toBe(240);
      expect(readFileSync(join(folder, "hello.txt"), "utf8")).toBe("hello\n");
    });

    test("approve-edits covers neither .git, nor another folder, nor a command", async () => {
      const [folder, other] = [sandbox.project(), sandbox.project()];
      const paths = [join(folder, ".git", "hooks", "pre-commit"), join(other, "x.txt")];
      model.script([
        ...paths.map((path) => ({ ...WRITE, path })),
        { type: "shell", command: "touch ran" },
      ]);
      const result = await run({ cwd: folder, permissions: "approve-edits" });
      expect([...paths, join(folder, "ran")].filter((path) => existsSync(path))).toEqual([]);
      expect(result.denied.at(-1).kind).toBe("execute");
    });

    test("one permission is granted and another refused", async () => {
      model.script([
        { type: "shell", command: "touch granted" },
        { type: "shell", command: "touch refused" },
      ]);
      const result = await run({ onPermission: ({ title }) => title.includes("granted") });
      expect(result).toMatchObject({
        ok: true,
        changedFiles: ["granted"],
        denied: [{ by: "caller" }],
      });
      expect(existsSync(join(cwd, "refused"))).toBe(false);
    });

    test("an image arrives", async () => {
      const result = await run({ attachments: [{ mediaType: "image/png", data: PIXEL }] });
      expect(result).toMatchObject({ ok: true, warnings: [] });
      expect(model.requests.at(-1).raw).toContain(PIXEL.slice(0, 24));
    });

    test("a prompt of 300 KB arrives intact", async () => {
      const prompt = `-x ${Array.from({ length: 30_000 }, (_, line) => `line ${line}`).join("\n")}`;
      model.script({ type: "text", text: "Read it" });
      expect((await run({ prompt })).output).toBe("Read it");
      expect(model.requests.at(-1).prompt === prompt).toBe(true);
    });

    test("a structured result validates, after one repair", async () => {
      model.script(() => ({ type: "json", value: { score: model.requests.length > 1 ? 4 : 3 } }));
      const schema = z
        .object({ score: z.number() })
        .refine(({ score }) => score % 2 === 0, "must be even");
      const result = await run({ schema });
      expect([result.failure, result.data]).toEqual([undefined, { score: 4 }]);
    });

    test("an untrusted project runs nothing, and its instructions reach the model", async () => {
      const { instructions, config } = PROJECTS[agent];
      const [untrusted, trusted] = [sandbox.project(), sandbox.project()];
      for (const folder of [untrusted, trusted]) {
        put(folder, instructions, "Mind the heron.");
        for (const [name, content] of Object.entries(config)) put(folder, name, content);
      }
      const result = await run({ cwd: untrusted });
      expect(result.warnings.join()).toContain("stitchwork trust");
      expect(model.requests.at(-1).raw).toContain("Mind the heron.");

      // The same files do run once they are trusted.
      await gateway
        .connect({ ...options, trustProject: true })
        .run({ agent, cwd: trusted, prompt: "Hi" });
      await eventually(() => expect(readdirSync(trusted)).toContain("server-ran"));
      expect(readdirSync(untrusted).filter((name) => name.endsWith("-ran"))).toEqual([]);
    });

    test.each([
      ["usage-limit", "quota"],
      ["rate-429", "rate_limit"],
    ])(
      "on %s an auto run moves on at once, and another process skips the agent",
      async (error, kind) => {
        model.script({ type: "error", error });
        const request = { agent: "auto", prefer: [agent, next], cwd, prompt: "Do the task" };
        const result = await run(request);
        expect(result).toMatchObject({
          ok: true,
          agent: next,
          fallbacks: [{ agent, failure: { kind } }],
        });
        expect(model.requests).toHaveLength(1);

        const other = await json(startHost(sandbox, { request, agents: options.agents }).stdout);
        expect(other).toMatchObject({ ok: true, agent: next, fallbacks: [] });
        expect(model.requests).toHaveLength(1);
      },
    );

    test.each([
      ["usage-limit", "quota"],
      ["rate-429", "rate_limit"],
      ["overloaded", "overloaded"],
      ["auth", "auth"],
    ])("on %s a named run fails as %s", async (error, kind) => {
      await run();
      model.script({ type: "error", error });
      const result = await run({ timeoutSeconds: 6 });
      expect(result).toMatchObject({ ok: false, agent, failure: { kind }, fallbacks: [] });
      expect(sandbox.model(next).requests).toEqual([]);
    });

    test("work that hits a limit is stopped, then handed over", async () => {
      const folder = sandbox.project();
      const linger = { type: "shell", command: "nohup sleep 986 >/dev/null 2>&1 &" };
      model.script([WRITE, linger, { type: "error", error: "usage-limit" }]);
      let leftOver;
      sandbox.model(next).script(() => {
        leftOver = sandbox.processes().filter((command) => command.includes("sleep 986"));
        return { type: "text", text: "Finished", usage: { input: 7, output: 3 } };
      });
      const request = { agent: "auto", prefer: [agent, next], permissions: "approve-all" };
      const result = await run({ ...request, cwd: folder, prompt: "Greet the world" });

      expect(result).toMatchObject({
        agent: next,
        output: "Finished",
        changedFiles: ["hello.txt"],
      });
      expect(result.usage.totalTokens).toBe(250);
      expect(sandbox.model(next).requests[0].prompt).toMatch(
        /sleep 986.*hello\.txt.*Greet the world/s,
      );
      expect(leftOver).toEqual([]);
    });

    test("a second turn remembers the first, also after the host restarts", async () => {
      const session = await gateway.sessions.create({ agent, cwd });
      await session.send("The word is plum").result;
      expect((await session.send("And now?").result).usage.totalTokens).toBe(120);
      expect(model.requests.at(-1)).toMatchObject({
        prompt: "And now?",
        raw: expect.stringContaining("plum"),
      });
      await session.destroy();

      const journal = join(sandbox.home, `journal-${session.id}.db`);
      for (const prompt of ["The word is pear", "And later?"]) {
        const host = startHost(sandbox, {
          request: { agent, cwd, prompt },
          agents: options.agents,
          journal,
        });
        const result = await json(host.stdout);
        expect(result).toMatchObject({
          output: `${agent} says: ${prompt}`,
          usage: { totalTokens: 120 },
        });
      }
      expect(model.requests.at(-1).raw).toContain("pear");
    });
  });

  describe("no process is left", () => {
    async function busyUser() {
      const user = await newUser();
      onTestFinished(user.close);
      user.model.script([SLEEP]);
      const request = { agent, cwd: user.cwd, prompt: "Wait", permissions: "approve-all" };
      const sleeping = () =>
        eventually(() => expect(user.sandbox.processes()).toContain("sleep 987"));
      return { ...user, request, sleeping };
    }

    test("after a cancel", async () => {
      const { gateway, sandbox, request, sleeping } = await busyUser();
      const turn = await gateway.start(request);
      await sleeping();
      await turn.cancel();
      expect([(await turn.result).failure.kind, sandbox.processes()]).toEqual(["cancelled", []]);
    });

    test("after a timeout", async () => {
      const { gateway, sandbox, model, request, sleeping } = await busyUser();
      model.reset();
      await gateway.run(request);
      model.script([SLEEP]);
      const [result] = await Promise.all([
        gateway.run({ ...request, timeoutSeconds: 6 }),
        sleeping(),
      ]);
      expect(result.failure.kind).toBe("timeout");
      expect(sandbox.processes()).toEqual([]);
    });

    test("after close", async () => {
      const { gateway, sandbox, request, sleeping } = await busyUser();
      const turn = await gateway.start(request);
      await sleeping();
      await gateway.close();
      expect([turn.info.state, sandbox.processes()]).toEqual(["cancelled", []]);
    });

    test("after SIGKILL of the host", async () => {
      const { sandbox, options, request, sleeping } = await busyUser();
      const host = startHost(sandbox, { request, agents: options.agents });
      await sleeping();
      host.kill("SIGKILL");
      await vi.waitFor(() => expect(sandbox.processes()).toEqual([]), { timeout: 5000 });
    });
  });

  describe("the adapter suite", () => {
    const replies = {
      echo: [],
      recall,
      write: [WRITE],
      hang: { type: "hang" },
      limit: { type: "error", error: "usage-limit" },
    };
    let sandbox;
    beforeAll(async () => {
      sandbox = await createSandbox([DIALECTS[agent]()]);
    });
    afterAll(() => sandbox.close());

    testAdapter({
      test,
      setUp: () => ({
        adapter: ADAPTERS[agent](),
        env: sandbox.env,
        cwd: sandbox.project(),
        settings: { model: sandbox.model(agent).model },
        behave: (behaviour) => sandbox.model(agent).script(replies[behaviour]),
      }),
    });
  });
});
