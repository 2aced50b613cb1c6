import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { afterEach, describe, expect, test, vi } from "vitest";

import { fails, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { Ledger } from "../index.ts";
import { agentError } from "../process/agent-error.ts";
import { fakeAdapter } from "../testing/index.ts";

const HOUR = 3_600_000;

function pair(first, options = {}) {
  const [a, b] = [fakeAdapter({ id: "a", ...first }), fakeAdapter({ id: "b" })];
  return {
    a,
    b,
    gateway: testGateway({ adapters: [a, b], env: { HOME: "/one-login" }, ...options }),
  };
}

const retry = (kind, retryAt?) => ({ type: "retry", ...fails(kind), retryAt }) as const;
const command = (title, status) =>
  ({ type: "tool", id: title, kind: "execute", name: "sh", title, status }) as const;
const holdOf = async (gateway) => (await gateway.quota())[0].hold;

afterEach(() => void vi.useRealTimers());

describe("an auto run", () => {
  test.each(["quota", "rate_limit", "overloaded", "billing", "auth", "unreachable"])(
    "moves on after %s",
    async (kind) => {
      const { gateway, a, b } = pair({ script: fails(kind) });
      const heard = vi.fn();
      gateway.on("failover", heard);
      const result = await gateway.run({ prompt: "Go" });
      expect(result).toMatchObject({
        ok: true,
        agent: "b",
        fallbacks: [{ agent: "a", failure: { kind } }],
      });
      expect(heard.mock.calls).toMatchObject([[{ from: "a", to: "b" }]]);
      expect(b.turns[0].text).toBe("Go");

      await gateway.run({ prompt: "Again", prefer: ["a"] });
      expect(a.turns).toHaveLength(1);
    },
  );

  test.each(["other", "truncated"])("stays put after %s", async (kind) => {
    const { gateway, b } = pair({ script: fails(kind) });
    expect((await gateway.run({ prompt: "Go" })).failure.kind).toBe(kind);
    expect(b.turns).toEqual([]);
  });

  test("moves on from a CLI that cannot start, which uses up no limit and holds nobody else", async () => {
    const ledger = new Ledger();
    const { gateway } = pair({ onOpen: () => Promise.reject(new Error("bad config")) }, { ledger });
    expect((await gateway.run({ prompt: "Go" })).fallbacks[0].reason).toBe("unavailable");
    expect((await gateway.quota())[0]).toMatchObject({ usedRequests: 0, hold: null });
    expect((await pair({}, { ledger }).gateway.run({ prompt: "Go" })).agent).toBe("a");
  });

  test("still uses an agent that could not start in another project", async () => {
    const onOpen = vi.fn().mockRejectedValueOnce(new Error("bad project config"));
    const { gateway } = pair({ onOpen });
    const agentIn = async (cwd) => (await gateway.run({ prompt: "Go", prefer: ["a"], cwd })).agent;
    expect([await agentIn("."), await agentIn("."), await agentIn(tempFolder())]).toEqual([
      "b",
      "b",
      "a",
    ]);
  });

  test("gives each agent its own model from the map", async () => {
    const { a, b, gateway } = pair({ script: fails("quota") });
    const { model } = await gateway.run({ prompt: "Go", model: { a: "large", b: "small" } });
    const asked = [a, b].map(({ turns }) => turns[0].options.model);
    expect([...asked, model]).toEqual(["large", "small", "small"]);
  });

  test("tries no more than maxFallbacks others", async () => {
    const adapters = ["a", "b", "c"].map((id) => fakeAdapter({ id, script: fails("quota") }));
    const result = await testGateway({ adapters, maxFallbacks: 1 }).run({ prompt: "Go" });
    expect(adapters.map(({ turns }) => turns.length)).toEqual([1, 1, 0]);
    expect(result).toMatchObject({
      agent: "b",
      failure: { kind: "quota", resetsAt: expect.any(Number) },
    });
    expect(result.refused).toBeUndefined();
  });

  test("hands over the task, the commands and the files, outside a repository too", async () => {
    const script = async (turn) => {
      turn.emit({ type: "text", text: "I will generate it." });
      turn.emit(command("./generate", "running"));
      await new Promise((resolve) => setTimeout(resolve, 20));
      writeFileSync(join(turn.options.cwd, "made.txt"), "");
      turn.emit(command("./generate", "completed"));
      turn.emit({ ...command("Edit", "completed"), kind: "edit", paths: ["edited.txt"] });
      turn.emit({ type: "usage", inputTokens: 100, outputTokens: 20 });
      return fails("quota");
    };
    const { gateway, b } = pair({ script });
    writeFileSync(join(gateway.cwd, "untouched.txt"), "");
    b.script = (turn) => {
      turn.emit({ type: "usage", inputTokens: 1, outputTokens: 2 });
      return "Finished";
    };
    const result = await gateway.run({ prompt: "Build the thing" });
    for (const part of ["Build the thing", "./generate", "made.txt", "I will generate it."]) {
      expect(b.turns[0].text).toContain(part);
    }
    expect(result.changedFiles).toEqual(["edited.txt", "made.txt"]);
    expect(result).toMatchObject({ output: "Finished", usage: { totalTokens: 123 } });
  });

  test("keeps the handover small, and the task whole", async () => {
    const script = (turn) => {
      for (let step = 0; step < 5000; step++) {
        turn.emit({ type: "text", text: "blah ".repeat(100) });
        turn.emit(command(`step ${step} ${"x".repeat(1000)}`, "completed"));
      }
      return fails("quota");
    };
    const { gateway, b } = pair({ script });
    const prompt = "task ".repeat(50_000);
    await gateway.run({ prompt });
    expect(b.turns[0].text).toContain(prompt);
    expect(b.turns[0].text).toContain("step 4999");
    expect(b.turns[0].text.length - prompt.length).toBeLessThan(45_000);
  });
});

describe("a CLI that is retrying", () => {
  const retries = (event) => (turn) => {
    turn.emit(event);
    return turn.stopped;
  };

  test("is left at its first signal", async () => {
    const { gateway } = pair({ script: retries(retry("rate_limit")) });
    expect((await gateway.run({ prompt: "Go" })).agent).toBe("b");
  });

  test("gets 30 s when work is under way, counted again after progress", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    const { gateway, a, b } = pair({ script: (turn) => turn.stopped });
    const result = gateway.run({ prompt: "Go" });
    await vi.waitFor(() => expect(a.turns).toHaveLength(1));
    for (const text of ["One", "Two"]) {
      a.turns[0].emit({ type: "text", text });
      a.turns[0].emit(retry("overloaded"));
      await vi.advanceTimersByTimeAsync(29_000);
      expect(b.turns).toEqual([]);
    }
    await vi.advanceTimersByTimeAsync(1000);
    expect((await result).agent).toBe("b");
  });

  test("may go on when no other agent is eligible", async () => {
    const script = async (turn) => {
      turn.emit(retry("rate_limit"));
      await new Promise((resolve) => setTimeout(resolve, 50));
      return "Got through";
    };
    const { gateway } = pair({ script }, { agents: { b: { enabled: false } } });
    expect((await gateway.run({ prompt: "Go" })).output).toBe("Got through");
  });

  test("when named, never sits out a wait longer than its timeout", async () => {
    const { gateway, b } = pair({ script: retries(retry("rate_limit", Date.now() + 2 * HOUR)) });
    expect((await gateway.run({ prompt: "Go", agent: "a" })).failure.kind).toBe("rate_limit");
    expect(b.turns).toEqual([]);
  });

  test("is blamed for a timeout", async () => {
    const { gateway } = pair({ script: retries(retry("overloaded")) });
    const result = await gateway.run({ prompt: "Go", agent: "a", timeoutSeconds: 0.2 });
    expect(result.failure.kind).toBe("overloaded");
  });
});

describe("holds", () => {
  test.each([
    ["quota", 2 * HOUR, 2 * HOUR],
    ["quota", 1000, 60_000],
    ["quota", undefined, 15 * 60_000],
    ["overloaded", 2 * HOUR, 60_000],
  ])("%s that resets in %s ms holds for %s ms", async (kind, resetsIn, heldFor) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const { gateway } = pair({
      script: fails(kind, { resetsAt: resetsIn && Date.now() + resetsIn }),
    });
    await gateway.run({ prompt: "Go" });
    expect((await holdOf(gateway)).until).toBe(Date.now() + heldFor);
  });

  test("take their end from the spent window when the failure states none", async () => {
    const resetsAt = Date.now() + 3 * HOUR;
    const script = (turn) => {
      turn.emit({ type: "quota", windows: [{ name: "5-hour", usedFraction: 1, resetsAt }] });
      return fails("quota");
    };
    const { gateway } = pair({ script });
    expect((await gateway.run({ prompt: "Go", agent: "a" })).failure.resetsAt).toBe(resetsAt);
  });

  test("take their end from a window that is reported after the error", async () => {
    const resetsAt = Date.now() + 3 * HOUR;
    const { gateway } = pair({
      async script(turn) {
        turn.emit(retry("quota"));
        await new Promise(setImmediate);
        turn.emit({ type: "quota", windows: [{ name: "5-hour", usedFraction: 1, resetsAt }] });
      },
    });
    await gateway.run({ prompt: "Go" });
    expect((await holdOf(gateway)).until).toBe(resetsAt);
  });

  test("do not come from an answer, a tool's output or a log that speaks of a limit", async () => {
    const text = "429: usage limit reached";
    const { gateway } = pair({
      script(turn) {
        turn.emit({ ...command("curl", "failed"), output: text });
        turn.emit({ type: "diagnostic", text });
        return text;
      },
    });
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({ ok: true, agent: "a" });
    expect(await holdOf(gateway)).toBeNull();
  });

  test("on one model leave the others usable", async () => {
    const script = ({ options }) =>
      options.model === "large-2" ? fails("quota", { model: "large" }) : "Hi";
    const { gateway } = pair({ script });
    const run = (model) => gateway.run({ prompt: "Go", agent: "a", model });
    await run("large-2");
    expect((await run("small")).ok).toBe(true);
    expect((await run("large-2")).refused).toBe(true);
  });

  test("heal when the vendor has reset early", async () => {
    const readQuota = async () => ({
      windows: [{ name: "weekly", usedFraction: 0, resetsAt: null }],
    });
    const { gateway, a } = pair({
      readQuota,
      script: fails("quota", { resetsAt: Date.now() + 144 * HOUR }),
    });
    await gateway.run({ prompt: "Go", agent: "a" });
    a.script = "Back";
    await new Promise((resolve) => setTimeout(resolve, 5));
    expect((await gateway.run({ prompt: "Go", agent: "a" })).output).toBe("Back");
  });

  test("end by hand", async () => {
    const { gateway } = pair({ script: fails("quota") });
    await gateway.run({ prompt: "Go" });
    await gateway.clearHolds("a");
    expect(await holdOf(gateway)).toBeNull();
  });
});

describe("waitForQuota", () => {
  test.each([
    ["auto", "quota"],
    ["a", "quota"],
    ["a", "rate_limit"],
  ])("on %s waits out %s, then continues the work", async (agent, kind) => {
    const script = (turn) => {
      if (a.turns.length > 1) return "Finished";
      turn.emit(command("make", "completed"));
      return fails(kind);
    };
    const a = fakeAdapter({ id: "a", script });
    const gateway = testGateway({ adapters: [a], cooldownMinutes: 0.005 });
    const events = await Array.fromAsync(
      gateway.stream({ prompt: "Go", agent, waitForQuota: true }),
    );
    const waiting = events.find(({ type }) => type === "waiting");
    expect(waiting.reason).not.toContain("--wait");
    expect(events.findLast(({ type }) => type === "attempt").at).toBeGreaterThanOrEqual(
      waiting.until,
    );
    expect(events.at(-1).result).toMatchObject({ output: "Finished", fallbacks: [] });
    expect(a.turns[1].text).toContain("make");
  });

  test("can be cancelled, and takes no slot meanwhile", async () => {
    const { gateway } = pair({ script: fails("quota") }, { limits: { maxRunningTurns: 1 } });
    const turn = await gateway.start({ prompt: "Go", agent: "a", waitForQuota: true });
    expect((await gateway.run({ prompt: "Go", agent: "b" })).ok).toBe(true);
    await turn.cancel();
    expect((await turn.result).failure.kind).toBe("cancelled");
  });

  test.each(["billing", "auth"])("does not wait for %s, which needs a person", async (kind) => {
    const gateway = testGateway({ adapters: [fakeAdapter({ script: fails(kind) })] });
    expect((await gateway.run({ prompt: "Go", waitForQuota: true })).failure.kind).toBe(kind);
  });
});

describe("billing", () => {
  const spentAndMetered = (options = {}) => {
    const metered = fakeAdapter({ id: "metered", billing: "api" });
    const adapters = [fakeAdapter({ id: "plan", script: fails("quota") }), metered];
    return { metered, gateway: testGateway({ adapters, ...options }) };
  };

  test("a spent plan does not spill onto an agent that bills per token", async () => {
    const { gateway, metered } = spentAndMetered();
    expect((await gateway.run({ prompt: "Go" })).failure.kind).toBe("quota");
    expect(metered.turns).toEqual([]);
    expect((await gateway.run({ prompt: "Go", prefer: ["metered"] })).billing).toBe("api");
  });

  test.each([{ billing: "api" }, { limits: { requests: 9 } }])(
    "unless the user set %o",
    async (metered) => {
      const { gateway } = spentAndMetered({ agents: { metered } });
      expect((await gateway.run({ prompt: "Go" })).agent).toBe("metered");
    },
  );

  test("a spent plan does not hold the same agent's API key", async () => {
    const ledger = new Ledger();
    await pair({ script: fails("quota") }, { ledger }).gateway.run({ prompt: "Go" });
    const byKey = pair({}, { ledger, agents: { a: { billing: "api" } } });
    expect((await byKey.gateway.run({ prompt: "Go", agent: "a" })).ok).toBe(true);
    expect((await holdOf(pair({}, { ledger }).gateway)).kind).toBe("quota");
  });

  test("clearing holds does not open the way to paid overage", async () => {
    const windows = [{ name: "5-hour", usedFraction: 1, resetsAt: Date.now() + HOUR }];
    const { gateway } = pair({ readQuota: async () => ({ windows, overage: true }) });
    await gateway.quota();
    await gateway.clearHolds();
    expect((await gateway.explain()).verdicts[1]).toMatchObject({ agent: "a", eligible: false });
  });

  test("a skill's agents rank first, but cannot opt in to a bill", async () => {
    const folder = join(tempFolder(), "skills");
    mkdirSync(folder);
    const skill = "---\nname: spend\ndescription: Spends\nagents: [metered, b]\n---\nGo";
    writeFileSync(join(folder, "spend.md"), skill);
    const adapters = ["a", "b"].map((id) => fakeAdapter({ id }));
    adapters.push(fakeAdapter({ id: "metered", billing: "api" }));
    const gateway = testGateway({ adapters, skillFolders: [folder] });
    expect((await gateway.run({ skill: "spend" })).agent).toBe("b");
  });

  test("a turn that slips into paid overage is handed over before its next model request", async () => {
    const script = (turn) => {
      turn.emit({ type: "billing", billing: "overage" });
      turn.emit(command("make", "running"));
      return "Went on";
    };
    expect((await pair({ script }).gateway.run({ prompt: "Go" })).agent).toBe("b");
    const chosen = await pair({ script }).gateway.run({ prompt: "Go", prefer: ["a"] });
    expect(chosen).toMatchObject({ agent: "a", billing: "overage", ok: true });
  });

  test("leaving paid overage holds the agent for nobody who has chosen to pay", async () => {
    const windows = [{ name: "5-hour", usedFraction: 1, resetsAt: Date.now() + HOUR }];
    const { a, gateway } = pair({
      script(turn) {
        turn.emit({ type: "quota", windows, overage: true });
        turn.emit({ type: "billing", billing: "overage" });
        turn.emit(command("make", "running"));
        return "Went on";
      },
    });
    await gateway.run({ prompt: "Go" });
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({ agent: "b", fallbacks: [] });
    expect(a.turns).toHaveLength(1);
    expect(await gateway.run({ prompt: "Go", agent: "a" })).toMatchObject({ ok: true });
  });

  test("an agent that is not logged in is skipped, and a failed login says how to log in", async () => {
    const help = { login: "a login" };
    const onOpen = () => Promise.reject(agentError(fails("auth").failure));
    const { gateway } = pair({ loggedIn: false, help, onOpen });
    expect((await gateway.run({ prompt: "Go" })).fallbacks).toEqual([]);
    expect((await gateway.run({ prompt: "Go", agent: "a" })).failure.message).toContain("a login");
    expect((await gateway.diagnose())[0]).toMatchObject({
      problem: "not logged in",
      fix: "a login",
    });
  });
});
