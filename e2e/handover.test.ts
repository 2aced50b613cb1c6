// What each real CLI leaves in the transcript, and what the next one gets of it.
import { execSync } from "node:child_process";

import { createGateway } from "@stitchwork/core";
import { afterAll, beforeEach, describe, expect, test, vi } from "vitest";

import { ADAPTERS, AGENTS, DIALECTS, optionsFor } from "./support/fleet.ts";
import { createSandbox } from "./support/sandbox.ts";
import { shell } from "./support/steps.ts";

const tool = (name, args) => ({ type: "tool", name, args });
const PLANNING = {
  codex: [tool("update_plan", { plan: [{ step: "Write tests", status: "in_progress" }] })],
  claude: [
    tool("TaskCreate", { subject: "Write tests", description: "All of them" }),
    tool("TaskUpdate", { taskId: "1", status: "in_progress" }),
  ],
  gemini: [tool("write_todos", { todos: [{ description: "Write tests", status: "in_progress" }] })],
  opencode: [
    tool("todowrite", {
      todos: [{ content: "Write tests", status: "in_progress", priority: "high" }],
    }),
  ],
};

const sandbox = await createSandbox(AGENTS.map((agent) => DIALECTS[agent]()));
// Codex and Claude Code keep a plan only if the user turns that on.
const options = optionsFor(sandbox, AGENTS);
options.agents.codex.extraArgs = ["-c", "tools.update_plan.enabled=true"];
const gateway = createGateway({
  ...options,
  env: { ...sandbox.env, CLAUDE_CODE_ENABLE_TODO_TOOLS: "1" },
});
afterAll(() => gateway.close().then(() => sandbox.close()));
beforeEach(async () => {
  for (const agent of AGENTS) sandbox.model(agent).reset();
  await gateway.clearHolds();
});

describe.each(AGENTS)("%s", (agent) => {
  const next = agent === "codex" ? "claude" : "codex";
  const model = sandbox.model(agent);
  const start = (options) =>
    gateway.sessions.create({ cwd: sandbox.project(), permissions: "approve-all", ...options });

  test("hands over its plan, its changes and how its commands ended", async () => {
    const session = await start({ prefer: [agent, next] });
    execSync("git init -q && echo a > old.txt", {
      cwd: session.info.settings.cwd,
      env: sandbox.env,
    });
    const command = shell("mv old.txt new.txt; echo 3 tests $((1 + 1)) failures; exit 3");
    model.script([...PLANNING[agent], command, { type: "error", error: "usage-limit" }]);

    expect(await session.send("Rename it").result).toMatchObject({
      attempts: [{ agent, failure: { kind: "quota" } }, { agent: next }],
      changes: [
        { path: "new.txt", kind: "added" },
        { path: "old.txt", kind: "deleted" },
      ],
    });
    const { prompt } = sandbox.model(next).requests[0];
    for (const fact of [
      "[>] Write tests",
      "deleted: old.txt",
      "exit code 3",
      "3 tests 2 failures",
    ]) {
      expect(prompt).toContain(fact);
    }
  });

  // Gemini cannot be steered.
  const endings = agent === "gemini" ? [] : ["unheard", "heard"];
  for (const ending of endings) {
    test(`has a message that was ${ending} at an interrupt exactly once`, async () => {
      const session = await start({ agent });
      await session.send("Hello").result;
      model.reset();
      const steered = Promise.withResolvers();
      model.script(async () => {
        if (ending === "unheard" || model.requests.length > 1) return { type: "hang" };
        await steered.promise;
        return shell("sleep 0.5");
      });
      const reaches = (count) =>
        vi.waitFor(() => expect(model.requests).toHaveLength(count), { timeout: 60_000 });
      session.send("Begin");
      await reaches(1);
      expect(await session.steer("Keep the aardvark")).toBe(true);
      steered.resolve();
      if (ending === "heard") await reaches(2);
      await session.interrupt();

      model.script({ type: "text", text: "Done" });
      expect(await session.send("Go on").result).toMatchObject({ ok: true });
      expect(model.requests.at(-1).raw.match(/Keep the aardvark/g)).toHaveLength(1);
    });
  }
});

test("one CLI can be there twice, each with its own environment", async () => {
  const twin = ADAPTERS.claude({ id: "twin", env: { WHO: "the twin" } });
  await using own = createGateway({ adapters: [ADAPTERS.claude(), twin], env: sandbox.env });
  const model = sandbox.model("claude");
  model.script([shell('echo "I am ${WHO:-the first}"')]);
  for (const [agent, who] of [
    ["twin", "the twin"],
    ["claude", "the first"],
  ]) {
    await own.run({ agent, cwd: sandbox.project(), prompt: "Who?", permissions: "approve-all" });
    expect(model.requests.at(-1).toolResults[0]).toContain(`I am ${who}`);
  }
});
