// What the real CLIs make of a vendor that refuses, bills, breaks off or cannot be reached.
import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { createGateway } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, onTestFinished, test } from "vitest";

import { ADAPTERS, AGENTS, DIALECTS } from "./support/fleet.ts";
import { IS_OPENCODE_2 } from "./support/models/opencode.ts";
import { CLI_FOLDER, createSandbox } from "./support/sandbox.ts";

const go = { prompt: "Go" };
const inAnHour = () => Math.floor(Date.now() / 1000) + 3600;

/** One real agent, and after it a plan that always answers. */
async function userOf(agent, { settings = {} } = {}) {
  const sandbox = await createSandbox([DIALECTS[agent]()]);
  const model = sandbox.model(agent);
  const gateway = createGateway({
    adapters: [ADAPTERS[agent](), fakeAdapter({ id: "other" })],
    agents: { [agent]: settings },
    env: sandbox.env,
    cwd: sandbox.project(),
    warm: { spares: false },
  });
  onTestFinished(async () => {
    await gateway.close();
    await sandbox.close();
  });
  const pathOf = (name) => join(sandbox.home, name);
  return {
    sandbox,
    model,
    gateway,
    pathOf,
    put: (name, value) => {
      mkdirSync(dirname(pathOf(name)), { recursive: true });
      writeFileSync(pathOf(name), JSON.stringify(value));
    },
    refuse: (status, body, headers?) => {
      model.intercept = (exchange) => {
        const isModel = /(messages|responses|completions|Content)$/.test(exchange.path);
        if (isModel) exchange.json(status, body, headers);
        return isModel;
      };
    },
    /** Replaces the headers of every reply that start with `prefix`. */
    setHeaders: (prefix, headers) => {
      model.intercept = ({ response }) => {
        const writeHead = response.writeHead.bind(response);
        const own = Object.entries(headers).map(([name, value]) => [prefix + name, String(value)]);
        response.writeHead = (status, given = {}) =>
          writeHead(
            status,
            Object.fromEntries([
              ...Object.entries(given).filter(([name]) => !name.startsWith(prefix)),
              ...own,
            ]),
          );
      };
    },
  };
}

describe.each(AGENTS)("%s is left", (agent) => {
  const prefer = [agent];
  const pinned = () => ({ settings: { model: DIALECTS[agent]().model } });
  const left = (kind) => ({ agent: "other", fallbacks: [{ agent, failure: { kind } }] });

  test("when its vendor cannot be reached, and comes last next time", async () => {
    const { model, gateway } = await userOf(agent, pinned());
    await model.close();
    expect(await gateway.run({ ...go, prefer, timeoutSeconds: 30 })).toMatchObject(
      left("unreachable"),
    );
    expect((await gateway.explain({ prefer })).agent).toBe("other");
  });

  test("when its stream keeps dropping", async () => {
    const { model, gateway } = await userOf(agent, pinned());
    model.script({ type: "disconnect", text: "part" });
    expect(await gateway.run({ ...go, prefer, timeoutSeconds: 30 })).toMatchObject(
      left("unreachable"),
    );
  });

  test("when it is refused with HTTP 400, in words that nobody has seen", async () => {
    const { refuse, gateway } = await userOf(agent, pinned());
    refuse(400, {
      type: "error",
      error: { code: 400, type: "invalid_request_error", message: "Not for you." },
    });
    expect(await gateway.run({ ...go, prefer })).toMatchObject(left("other"));
  });
});

describe("an answer that is cut off fails, and is kept", () => {
  const INCOMPLETE = '"response":{"incomplete_details":{"reason":"max_output_tokens"},';
  test.each([
    ["claude", (piece) => piece.replace('"end_turn"', '"max_tokens"')],
    [
      "codex",
      (piece) =>
        piece.includes("response.completed")
          ? piece
              .replaceAll("response.completed", "response.incomplete")
              .replace('"response":{', INCOMPLETE)
          : piece,
    ],
    ["gemini", (piece) => piece.replace('"STOP"', '"MAX_TOKENS"')],
    ["opencode", (piece) => piece.replace('"finish_reason":"stop"', '"finish_reason":"length"')],
  ])("on %s", async (agent, rewrite) => {
    const { model, gateway } = await userOf(agent, {
      settings: { model: DIALECTS[agent]().model },
    });
    // Gemini does not pass on why the model stopped, so only the count can tell.
    model.script({
      type: "text",
      text: "First, ",
      usage: { input: 10, output: agent === "gemini" ? 65_536 : 9 },
    });
    model.rewrite = rewrite;
    expect(await gateway.run({ ...go, agent })).toMatchObject({
      failure: { kind: "truncated" },
      output: expect.stringContaining("First, "),
    });
  });
});

describe("Claude Code", () => {
  const agent = "claude";
  const PREFIX = "anthropic-ratelimit-unified-";
  const refusal = (type, message) => ({ type: "error", error: { type, message } });

  test("gives both halves of an answer that it continued", async () => {
    const { model, gateway } = await userOf(agent);
    model.script(() => ({ type: "text", text: model.requests.length === 1 ? "one " : "two" }));
    model.rewrite = (piece) =>
      model.requests.length === 1 ? piece.replace('"end_turn"', '"max_tokens"') : piece;
    expect(await gateway.run({ ...go, agent })).toMatchObject({ ok: true, output: "one two" });
  });

  test("gives the reason of a hook that blocks the prompt, and no other agent gets it", async () => {
    const { put, gateway } = await userOf(agent);
    const hooks = [{ type: "command", command: "printf 'name a %s' ticket >&2; exit 2" }];
    put(".claude/settings.json", { hooks: { UserPromptSubmit: [{ hooks }] } });
    expect(await gateway.run(go)).toMatchObject({
      agent,
      failure: { message: expect.stringContaining("name a ticket") },
    });
  });

  test.each([
    [
      "a model's spent week",
      { status: "rejected", "representative-claim": "seven_day_overage_included" },
    ],
    ["use with no window", { status: "allowed", "representative-claim": "overage" }],
  ])("is paid for once on %s, whatever its limits", async (_what, headers) => {
    const { setHeaders, model, gateway } = await userOf(agent, {
      settings: { limits: { requests: 50 } },
    });
    setHeaders(PREFIX, {
      ...headers,
      reset: inAnHour(),
      "overage-status": "allowed",
      "overage-in-use": true,
    });
    const results = await Promise.all([1, 2, 3, 4].map(() => gateway.run(go)));
    expect(model.requests).toHaveLength(1);
    expect(results.map(({ billing }) => billing)).toContain("overage");
  });

  test("counts an enterprise seat as a plan only once it has shown a window", async () => {
    const { pathOf, gateway, setHeaders, model } = await userOf(agent);
    const login = pathOf(".claude/.credentials.json");
    writeFileSync(login, readFileSync(login, "utf8").replace('"max"', '"enterprise"'));
    setHeaders(PREFIX, {});
    expect((await gateway.run({ ...go, agent })).billing).toBe("unknown");
    expect((await gateway.explain()).agent).toBe("other");
    model.reset();
    expect((await gateway.run({ ...go, agent })).billing).toBe("subscription");
    expect((await gateway.explain()).agent).toBe(agent);
  });

  test.each([
    ["sonnet[1m]", "Usage credits are required for long context requests.", {}],
    [
      "fable",
      "Usage credits are required for this model.",
      { details: { error_code: "credits_required" } },
    ],
  ])("holds only %s when that needs credits", async (name, message, more) => {
    const { refuse, model, gateway } = await userOf(agent);
    refuse(
      429,
      { type: "error", error: { ...refusal("rate_limit_error", message).error, ...more } },
      { "x-should-retry": "false" },
    );
    expect((await gateway.run({ ...go, agent, model: name })).failure?.kind).toBe("billing");
    model.reset();
    expect((await gateway.run({ ...go, agent, model: name })).refused).toBe(true);
    expect((await gateway.run({ ...go, agent, model: "haiku" })).ok).toBe(true);
  });

  test("keeps a hold for its account through a renewal, and not for another account", async () => {
    const { put, pathOf, model, gateway, sandbox } = await userOf(agent);
    const logIn = async (accountUuid) => {
      // A process that is ending writes the file back as it found it.
      await sandbox.survivors(5000);
      put(".claude.json", { oauthAccount: { accountUuid, organizationUuid: "org" } });
      appendFileSync(pathOf(".claude/.credentials.json"), " ");
    };
    await logIn("first");
    model.script({ type: "error", error: "usage-limit" });
    await gateway.run({ ...go, agent });
    model.reset();
    await logIn("second");
    expect((await gateway.run({ ...go, agent })).ok).toBe(true);
    await logIn("first");
    expect((await gateway.run({ ...go, agent })).refused).toBe(true);
  });
});

test.each([
  ["claude", "CLAUDE_CONFIG_DIR"],
  ["codex", "CODEX_HOME"],
])("%s under %s has its own holds, and keeps that login when isolated", async (agent, variable) => {
  const { sandbox, pathOf, model, gateway } = await userOf(agent);
  model.script({ type: "error", error: "usage-limit" });
  await gateway.run({ ...go, agent });
  model.reset();
  cpSync(pathOf(`.${agent}`), pathOf("work"), { recursive: true });
  rmSync(pathOf(agent === "claude" ? ".claude/.credentials.json" : ".codex/auth.json"));

  const atWork = gateway.connect({
    adapters: [ADAPTERS[agent]()],
    env: { ...sandbox.env, [variable]: pathOf("work") },
    cwd: gateway.cwd,
  });
  expect(await atWork.run({ ...go, isolation: { inheritEnvironment: false } })).toMatchObject({
    ok: true,
    billing: "subscription",
  });
});

describe("Codex", () => {
  const agent = "codex";

  test("on a seat that is billed by use is left out, and says so when it is named", async () => {
    const { model, gateway, setHeaders } = await userOf(agent);
    setHeaders("x-codex-", { "credits-has-credits": true, "credits-unlimited": false });
    const { intercept } = model;
    model.intercept = (exchange) => {
      if (!exchange.path.endsWith("/wham/usage")) return intercept?.(exchange);
      exchange.json(200, { plan_type: "self_serve_business_usage_based", rate_limit: null });
      return true;
    };
    expect((await gateway.run(go)).agent).toBe("other");
    expect(model.requests).toEqual([]);
    expect((await gateway.run({ ...go, agent })).billing).toBe("api");
  });

  test("takes a workspace's spent window for quota, with its reset", async () => {
    const { refuse, gateway } = await userOf(agent);
    const resets = inAnHour();
    refuse(
      429,
      { error: { type: "usage_limit_reached", plan_type: "team" } },
      {
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": resets,
        "x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted",
      },
    );
    expect((await gateway.run({ ...go, agent })).failure).toMatchObject({
      kind: "quota",
      resetsAt: resets * 1000,
    });
  });

  test("passes on a prompt that is too long for it alone", async () => {
    const { gateway } = await userOf(agent);
    const { fallbacks, ok } = await gateway.run({ prompt: "x ".repeat(600_000), prefer: [agent] });
    expect({ ok, fallbacks }).toMatchObject({
      ok: true,
      fallbacks: [{ failure: { kind: "context" } }],
    });
  });
});

test("OpenCode says who pays for each provider, with no token read", async () => {
  const { put, gateway, sandbox } = await userOf("opencode");
  const login = { type: "oauth", access: "a", refresh: "r", expires: 1 };
  put(".local/share/opencode/auth.json", { anthropic: { type: "api", key: "k" }, openai: login });
  if (IS_OPENCODE_2) {
    // It takes these logins into its own database only when it finds one of OpenCode 1.
    const options = { env: sandbox.env, cwd: sandbox.home };
    execFileSync(join(CLI_FOLDER, "opencode"), ["session", "list"], options);
    execFileSync("opencode", ["auth", "list", "--standalone"], options);
  }
  const reasonFor = async (model) => {
    const { verdicts } = await gateway.explain({ model: { opencode: model } });
    return verdicts.find(({ agent }) => agent === "opencode")?.reason;
  };
  expect(await reasonFor("anthropic/claude")).toMatch(
    /^bills per token.*agents.opencode.allowMetered/,
  );
  expect(await reasonFor("mock/mock-model")).toMatch(
    /^does not say who pays.*agents.opencode.allowMetered/,
  );
  expect(await reasonFor("openai/gpt")).toBe("has unknown headroom");
});
