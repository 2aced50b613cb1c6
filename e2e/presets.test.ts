// Copilot, Kilo and Pi, through their presets.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { acpPresets } from "@stitchwork/adapter-acp";
import { claude } from "@stitchwork/adapter-claude";
import { fakeAdapter, testAdapter } from "@stitchwork/core/testing";
import { describe, expect, onTestFinished, test } from "vitest";

import { copilotDialect, kiloDialect, piDialect } from "./support/models/presets.ts";
import { sharedAgent, singleAgent } from "./support/single-agent.ts";
import { recall, shell } from "./support/steps.ts";

const DIALECTS = { copilot: copilotDialect, kilocode: kiloDialect, pi: piDialect };
const CANNOT = { pi: { ask: "It has no permission prompts.", count: "pi-acp reports no usage." } };
const presetOf = (id) => acpPresets().find((preset) => preset.id === id);
const text = (words) => ({ type: "text", text: words });
const refusal = (error) => ({ type: "error", error });

describe.each(Object.keys(DIALECTS))("%s", async (agent) => {
  const adapter = presetOf(agent);
  const adapters = [adapter, fakeAdapter({ script: "Finished elsewhere" })];
  const { sandbox, model, run, gateway, another } = await sharedAgent(adapter, DIALECTS[agent](), {
    adapters,
    defaultPermissions: "approve-all",

    warm: { spares: false },
  });
  const auto = { agent: "auto", prefer: [agent] };

  testAdapter({
    test,
    cannot: CANNOT[agent],
    setUp() {
      const cwd = sandbox.project();
      const replies = {
        echo: [],
        recall,
        write: [{ type: "write", path: join(cwd, "hello.txt"), content: "hello\n" }],
        hang: { type: "hang" },
        limit: refusal("usage-limit"),
      };
      return {
        adapter,
        env: sandbox.env,
        cwd,
        behave: (behaviour) => model.script(replies[behaviour]),
      };
    },
  });

  test("a good answer that talks about errors is a success, and each turn counts its own tokens", async () => {
    const session = await gateway.sessions.create({ agent });
    const answer =
      "Error: 429 Too Many Requests means that you exceeded your current quota, so wait a while and then try the request again.";
    for (const steps of [[], [shell("true")]]) {
      model.script([...steps, text(answer)]);
      const { ok, output, usage } = await session.send("What does this mean?").result;
      expect([ok, output]).toEqual([true, answer]);
      if (agent !== "pi") expect(usage.totalTokens).toBe(120 * (steps.length + 1));
      expect(usage.estimated).toBe(agent === "pi" || (agent === "kilocode" && steps.length > 0));
    }
  });

  test("a refusal after some work fails over", async () => {
    model.script([shell("true"), refusal("auth")]);
    expect(await run(auto)).toMatchObject({
      output: "Finished elsewhere",
      fallbacks: [{ agent, failure: { kind: "auth" } }],
    });
  });

  test("a limit that it sits out is left", async () => {
    model.script(refusal("rate-429"));
    // Silence is borne for half of idleSeconds.
    const impatient = another({ adapters, defaultPermissions: "approve-all", idleSeconds: 40 });
    onTestFinished(() => impatient.close());
    expect(await run(auto, impatient)).toMatchObject({
      output: "Finished elsewhere",
      fallbacks: [{ agent }],
    });
  });
});

const wantsAll = (cwd) => [
  { type: "write", path: join(cwd, "written"), content: "x" },
  shell("touch ran"),
  text("Done"),
];

test("Copilot asks although the environment says not to", async () => {
  const { model, cwd, run } = await singleAgent(presetOf("copilot"), copilotDialect(), {
    env: { COPILOT_ALLOW_ALL: "true" },
  });
  for (const step of wantsAll(cwd).slice(0, 2)) {
    model.script([step]);
    expect((await run({ permissions: "deny-all" })).denied).toHaveLength(1);
  }
  expect(readdirSync(cwd)).toEqual([]);
});

test("Kilo asks although its config allows, and keeps its config's denials", async () => {
  const { model, cwd, run, put } = await singleAgent(presetOf("kilocode"), kiloDialect());
  const permission = { edit: "allow", bash: { "*": "allow", "touch never": "deny" } };
  put("~/.config/kilo/kilo.jsonc", {
    permission,
    agent: { code: { permission: { bash: { "touch ran": "allow" } } } },
  });
  put(".env", "KEY=aardvark");
  const read = (name) => ({ type: "tool", name: "read", args: { filePath: join(cwd, name) } });
  for (const step of [...wantsAll(cwd).slice(0, 2), read(".env")]) {
    model.script([step]);
    expect((await run()).denied, step.type).toHaveLength(1);
  }
  expect(readdirSync(cwd)).toEqual([".env"]);

  model.script([shell("touch never"), ...wantsAll(cwd), read("written")]);
  await run({ permissions: "approve-all" });
  expect([
    existsSync(join(cwd, "never")),
    existsSync(join(cwd, "ran")),
    readFileSync(join(cwd, "written"), "utf8"),
  ]).toEqual([false, true, "x"]);
  model.script([read("written")]);
  expect(await run()).toMatchObject({ ok: true, denied: [] });
});

test("Pi is not used where a rule would go unheeded", async () => {
  const { model, run } = await singleAgent(presetOf("pi"), piDialect());
  expect((await run({ permissions: "approve-all", deny: ["git push"] })).failure.message).toContain(
    "deny rules",
  );
  expect((await run({ permissions: "deny-all" })).refused).toBe(true);
  expect(model.requests).toEqual([]);
});

test.each(["copilot", "kilocode"])(
  "%s reads without asking, so it is not used where another vendor's settings deny a read",
  async (agent) => {
    const { model, run, put } = await singleAgent(presetOf(agent), DIALECTS[agent](), {
      adapters: [presetOf(agent), claude()],
    });
    put(".claude/settings.json", { permissions: { deny: ["Read(./salaries.csv)"] } });
    for (const permissions of ["approve-reads", "approve-all"]) {
      expect((await run({ permissions })).failure.message).toContain("ask before it reads");
    }
    expect(model.requests).toEqual([]);
  },
);
