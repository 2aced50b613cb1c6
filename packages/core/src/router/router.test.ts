import * as fc from "fast-check";
import { describe, expect, test } from "vitest";

import { formatDuration } from "../base/format.ts";
import { Router } from "./router.ts";

const now = Date.UTC(2026, 2, 2, 9);
const HOUR = 3_600_000;
const idle = {
  usedTokens: 0,
  tokenLimit: null,
  requestLimit: null,
  usedRequests: 0,
  headroom: null,
  resetsAt: null,
  hold: null,
  windows: [],
};
const agent = (id, quota = {}, rest = {}) => ({
  id,
  enabled: true,
  installed: true,
  billing: "subscription",
  ...rest,
  quota: { ...idle, ...quota },
});
const held = (kind, hours, extra = {}) => ({ hold: { kind, until: now + hours * HOUR, ...extra } });
const route = (candidates, request = {}, options = {}) =>
  new Router(options).route({ agent: "auto", now, ...request }, candidates);
const order = (...args) =>
  route(...args).verdicts.flatMap(({ agent, eligible }) => (eligible ? agent : []));

describe("auto", () => {
  test("takes the current, the preferred, the roomiest, the unknown that is least used, then the first", () => {
    const all = [
      agent("low", { headroom: 0.4 }),
      agent("busy", { usedTokens: 9 }),
      agent("first"),
      agent("second"),
      agent("roomy", { headroom: 0.6 }),
      agent("preferred", { headroom: 0.1 }),
      agent("current", { headroom: 0.05 }),
    ];
    expect(order(all, { current: "current", prefer: ["preferred"] }).join()).toBe(
      "current,preferred,roomy,low,first,second,busy",
    );
  });

  test("a throttle only steers, and a hold that is due for a test does not block", () => {
    const all = [
      agent("a", held("rate_limit", 1)),
      agent("b", held("quota", 9, { retestAt: now })),
      agent("c", held("quota", 9, { retestAt: now + 1 })),
    ];
    expect(order(all, { prefer: ["a"] })).toEqual(["b", "a"]);
  });

  test("a metered agent needs consent while a subscription is installed", () => {
    const spent = agent("plan", held("quota", 2));
    const metered = agent("key", {}, { billing: "api" });
    expect(route([spent, metered]).refusal.message).toMatch(
      /key bills per token.*agents\.key\.allowMetered/,
    );
    expect(route([spent, metered], { prefer: ["key"] }).agent).toBe("key");
    expect(route([spent, { ...metered, meteredAllowed: true }]).agent).toBe("key");
    expect(route([{ ...spent, installed: false }, metered]).agent).toBe("key");
  });

  test("overage waits for the plan, unless the agent is named or preferred", () => {
    const all = [agent("a", { overage: true, resetsAt: now + HOUR })];
    expect(route(all).refusal).toMatchObject({ kind: "quota", resetsAt: now + HOUR });
    expect(route(all, { prefer: ["a"] }).agent).toBe("a");
    expect(route(all, { agent: "a" }).agent).toBe("a");
  });

  test("a strategy orders and filters, but cannot add", () => {
    const all = [agent("a"), agent("b"), agent("c"), agent("spent", { exhausted: true })];
    expect(order(all, {}, { strategy: () => [all[3], all[2], all[0]] })).toEqual(["c", "a"]);
  });

  test("presets stay out of sight until preferred", () => {
    const all = [agent("a"), agent("preset", {}, { optIn: true })];
    expect(route(all).verdicts).toHaveLength(1);
    expect(route(all, { prefer: ["preset"] }).agent).toBe("preset");
  });
});

describe("a refusal", () => {
  test("says when each agent returns, and waits for none that needs a person", () => {
    const all = [
      agent("a", { exhausted: true, resetsAt: now + 2 * HOUR, ...held("quota", 5) }),
      agent("b", held("rate_limit", 3)),
      agent("c", held("billing", 1)),
      agent("d", held("quota", 1), { fault: { kind: "auth", message: "Log in\nagain." } }),
    ];
    const { refusal } = route(all, { tried: ["b"] });
    expect(refusal).toMatchObject({ kind: "rate_limit", resetsAt: now + 3 * HOUR });
    expect(refusal.message).toMatch(
      /a is out of quota, back in 5h.*b is rate-limited, back in 3h.*quota clear c.*Log in again/,
    );
    expect(route(all.slice(2)).refusal).toEqual({ kind: "billing", message: expect.any(String) });
  });

  test("names the install commands when nothing is installed", () => {
    const all = [agent("a", {}, { installed: false, installHint: "npm i -g a" })];
    expect(route(all).refusal.message).toBe("No agent is installed. Install one: npm i -g a");
  });

  test.each([
    [{}, { enabled: false }, "agents.a.enabled"],
    [{}, { installed: false }, "not installed"],
    [{}, { unsupported: "it cannot enforce deny-all" }, "deny-all"],
    [held("quota", 1), {}, "back in 1h"],
    [
      { exhausted: true, windows: [{ name: "tokens", source: "configured", usedFraction: 1 }] },
      {},
      "agents.a.limits.tokens",
    ],
  ])("of a named agent gives the cause (%#)", (quota, rest, words) => {
    expect(route([agent("a", quota, rest), agent("b")], { agent: "a" }).refusal.message).toContain(
      words,
    );
  });

  test("is not caused by a named agent's throttle, fault or billing", () => {
    const rest = { billing: "api", fault: { kind: "auth", message: "no" } };
    expect(route([agent("a", held("overloaded", 1), rest), agent("b")], { agent: "a" }).agent).toBe(
      "a",
    );
  });
});

test("auto picks a usable agent whenever there is one, and never any other", async () => {
  const ids = ["a", "b", "c", "d"];
  const mostly = fc.nat(4).map((value) => value > 0);
  const rarely = mostly.map((value) => !value);
  const candidate = (id) =>
    fc
      .record({
        enabled: mostly,
        installed: mostly,
        meteredAllowed: rarely,
        exhausted: rarely,
        billing: fc.constantFrom("subscription", "api", "overage", "unknown"),
        kind: fc.constantFrom(undefined, undefined, "quota", "billing", "rate_limit"),
        headroom: fc.option(fc.nat(10).map((tenths) => tenths / 10)),
      })
      .map(({ exhausted, kind, headroom, ...rest }) =>
        agent(id, { exhausted, headroom, ...(kind && held(kind, 1)) }, rest),
      );

  await fc.assert(
    fc.property(
      fc.tuple(...ids.map(candidate)),
      fc.subarray(ids),
      fc.subarray(ids),
      (all, prefer, tried) => {
        const hasPlan = all.some(
          (each) => each.installed && /subscription|overage/.test(each.billing),
        );
        const usable = all
          .filter(({ id, enabled, installed }) => enabled && installed && !tried.includes(id))
          .filter(({ quota }) => !quota.exhausted && !/quota|billing/.test(quota.hold?.kind))
          .filter(({ id, billing, meteredAllowed }) =>
            hasPlan && billing !== "subscription" ? meteredAllowed || prefer.includes(id) : true,
          );
        const result = route(all, { prefer, tried });
        expect(order(all, { prefer, tried }).sort()).toEqual(usable.map(({ id }) => id));
        expect(result.verdicts).toHaveLength(4);
        if (usable.length > 0) expect(result.agent).toBe(result.verdicts[0].agent);
        else expect(result.refusal.message).toMatch(/^No agent[^\n]+$/);
      },
    ),
    { numRuns: 500 },
  );
});

test("durations show their two largest units", () => {
  const lengths = [-5, 900, 61_000, HOUR, 2 * HOUR + 300_000, 50 * HOUR];
  expect(lengths.map(formatDuration)).toEqual(["0s", "1s", "1m 1s", "1h", "2h 5m", "2d 2h"]);
});
