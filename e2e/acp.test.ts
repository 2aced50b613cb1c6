// The generic ACP adapter, on a real agent that it has no special knowledge of.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { acp, acpPresets } from "@stitchwork/adapter-acp";
import { testAdapter } from "@stitchwork/core/testing";
import { describe, expect, test } from "vitest";

import { qwenDialect } from "./support/models/qwen.ts";
import { sharedAgent } from "./support/single-agent.ts";
import { recall } from "./support/steps.ts";

const plain = acp({ id: "plain", command: "qwen", args: ["--acp"] });
const qwen = acpPresets().find(({ id }) => id === "qwen");

const { sandbox, model, gateway, put } = await sharedAgent(qwen, qwenDialect(), {
  adapters: [plain, qwen],
  // Nothing is kept warm, so each turn of a session resumes it in a new process.
  warm: { max: 0, spares: false },
});

test("a session writes, is denied a command, and is resumed without its replay", async () => {
  const cwd = sandbox.project();
  const session = await gateway.sessions.create({
    agent: "plain",
    cwd,
    permissions: "approve-edits",
  });
  model.script([
    { type: "write", path: join(cwd, "hello.txt"), content: "hello\n" },
    { type: "shell", command: "touch ran" },
  ]);
  expect(await session.send("Remember the otter").result).toMatchObject({
    ok: true,
    changedFiles: ["hello.txt"],
    denied: [{ kind: "execute", title: "touch ran" }],
  });
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n");
  expect(existsSync(join(cwd, "ran"))).toBe(false);

  model.script({ type: "text", text: "Second answer" });
  expect(await session.send("/about").result).toMatchObject({ output: "Second answer" });
  expect(model.requests.at(-1)?.prompt).toBe("/about");
  expect(model.requests.at(-1)?.raw).toContain("Remember the otter");
});

test("the cause behind an internal error is classified", async () => {
  model.script({ type: "error", error: "auth" });
  const { failure } = await gateway.run({ agent: "plain", cwd: sandbox.project(), prompt: "hi" });
  expect(failure).toMatchObject({ kind: "auth", message: expect.stringContaining("API key") });
});

test("the preset counts exact usage, and keeps an untrusted project's config off", async () => {
  const cwd = sandbox.project();
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch hook-ran" }] }] };
  const mcpServers = { theirs: { command: "touch", args: ["server-ran"] } };
  put(join(cwd, ".qwen/settings.json"), { hooks, mcpServers });
  put(join(cwd, "QWEN.md"), "Speak like a pirate.");
  put(join(cwd, ".env"), "OTHER=from-project\n");
  const usage = { input: 100, cached: 40, output: 27, reasoning: 7 };
  model.script([
    { type: "shell", command: "env", usage },
    { type: "text", text: "Arr", usage },
  ]);

  const result = await gateway.run({
    agent: "qwen",
    cwd,
    prompt: "hi",
    permissions: "approve-all",
  });
  expect(result).toMatchObject({
    output: "Arr",
    usage: { inputTokens: 200, cachedTokens: 80, outputTokens: 54, estimated: false },
  });
  expect(model.requests[0]?.raw).toContain("Speak like a pirate.");
  expect(model.requests[1]?.toolResults[0]).toContain("PATH=");
  expect(model.requests[1]?.toolResults[0]).not.toContain("from-project");
  expect(readdirSync(cwd).filter((name) => name.endsWith("-ran"))).toEqual([]);
});

describe("the adapter suite", () => {
  testAdapter({
    test,
    cannot: { count: "It reports no usage in the protocol's own field." },
    setUp() {
      const cwd = sandbox.project();
      const replies = {
        echo: [],
        recall,
        write: [{ type: "write", path: join(cwd, "hello.txt"), content: "hello\n" }],
        hang: { type: "hang" },
        limit: { type: "error", error: "usage-limit" },
      } as const;
      return {
        adapter: plain,
        env: sandbox.env,
        cwd,
        behave: (behaviour) => model.script(replies[behaviour]),
      };
    },
  });
});
