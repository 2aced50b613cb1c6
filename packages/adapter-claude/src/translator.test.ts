import { readFileSync } from "node:fs";

import { expect, onTestFinished, test, vi } from "vitest";

import { startupFailure } from "./failures.ts";
import { actionOf } from "./tools.ts";
import { Translator } from "./translator.ts";
import { quotaOfReport } from "./windows.ts";

/** What Claude Code 2.1.358 printed. */
function recording(name) {
  const text = readFileSync(new URL(`../recordings/${name}.jsonl`, import.meta.url), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** Plays the first turn of a recording. */
function play(name) {
  const messages = recording(name);
  const end = messages.findIndex(({ type }) => type === "result");
  const translator = new Translator("subscription");
  const events = messages.slice(0, end + 1).flatMap((message) => translator.translate(message));
  const of = (type): any[] => events.filter((event) => event.type === type);
  const sum = (field) => of("usage").reduce((total, usage) => total + usage[field], 0);
  const answer = events.reduce((text, event) => {
    if (event.type === "text_reset") return "";
    return event.type === "text" ? text + event.text : text;
  }, "");
  const tokens = [sum("inputTokens"), sum("outputTokens")];
  return { of, answer, tokens, ...translator.outcome(messages[end]) };
}

test("a cut stream gives one answer, and counts both requests", () => {
  expect(play("disconnect-once")).toMatchObject({
    answer: "claude says: hello",
    tokens: [200, 24],
  });
});

test("an interrupted response counts, although the result's own usage is zero", () => {
  expect(play("interrupt").tokens).toEqual([100, 4]);
});

test("a limit after an edit keeps the edit and the usage, and is no answer", () => {
  const { of, answer, tokens, failure } = play("write-then-limit");
  expect(of("tool").at(-1)).toMatchObject({ status: "completed", kind: "edit", diff: "+hello" });
  expect([answer, tokens]).toEqual(["", [100, 20]]);
  const [spent] = of("quota").at(-1).windows;
  expect(spent).toMatchObject({ name: "5-hour", durationMs: 18_000_000, usedFraction: 1 });
  expect(failure).toMatchObject({ kind: "quota", resetsAt: spent.resetsAt });
});

test("one model's limit binds that model alone", () => {
  const { of, failure } = play("usage-limit-opus");
  expect(failure).toMatchObject({ kind: "quota", model: "opus", resetsAt: 1_799_044_533_000 });
  expect(of("quota")[0].windows).toMatchObject([{ name: "weekly opus", model: "opus" }]);
});

test.each([{ overageStatus: "rejected" }, { status: "allowed_warning" }])(
  "a healthy turn's %o is a reading, not a failure",
  (fields) => {
    const translator = new Translator("subscription");
    const info = { status: "allowed", rateLimitType: "five_hour", utilization: 0.9, ...fields };
    const events = translator.translate({ type: "rate_limit_event", rate_limit_info: info });
    expect(events).toMatchObject([
      { type: "quota", windows: [{ usedFraction: 0.9 }], overage: false },
      { type: "billing", billing: "subscription" },
    ]);
  },
);

test("a spent plan that comes as a failed login is known by its wording", () => {
  const translator = new Translator("subscription");
  translator.translate({ type: "assistant", error: "authentication_failed", message: {} });
  const result = { subtype: "success", is_error: true, result: "403 Weekly allowance used up" };
  expect(translator.outcome(result).failure.kind).toBe("quota");
});

test("a rejected window on a turn that succeeds is overage, not a failure", () => {
  // Overage ends at the window's reset, which the recording has as a real time.
  vi.setSystemTime(0);
  onTestFinished(() => void vi.useRealTimers());
  const { of, failure } = play("overage");
  expect(failure).toBeUndefined();
  expect(of("quota")).toMatchObject([{ overage: true }]);
  expect(of("billing")).toMatchObject([{ billing: "overage" }]);
});

test.each([
  ["rate-429", "rate_limit", "rate_limit"],
  ["overloaded", "overloaded", "overloaded"],
  ["auth", "auth", "auth"],
  ["low-credit", undefined, "billing"],
  ["prompt-too-long", undefined, "context"],
  ["max-turns", undefined, "max_turns"],
])("%s is first retried as %s, and ends as %s", (name, retried, kind) => {
  const { of, failure } = play(name);
  expect([of("retry")[0]?.failure.kind, failure.kind]).toEqual([retried, kind]);
  expect(of("quota").flatMap(({ windows }) => windows)).not.toContainEqual(
    expect.objectContaining({ usedFraction: 1 }),
  );
});

test("the usage report gives percentages and dates", () => {
  const [{ response }] = recording("get-usage");
  expect(quotaOfReport(response.response.rate_limits).windows).toEqual([
    {
      name: "5-hour",
      durationMs: 18_000_000,
      usedFraction: 0.95,
      resetsAt: Date.parse("2027-01-01T08:38:34Z"),
    },
    {
      name: "weekly",
      durationMs: 604_800_000,
      usedFraction: 0.1,
      resetsAt: Date.parse("2027-01-04T06:38:34Z"),
    },
  ]);
});

test.each([
  ["Edit", { file_path: "a", old_string: "x\ny", new_string: "z" }, { diff: "-x\n-y\n+z" }],
  ["NotebookEdit", { notebook_path: "n.ipynb" }, { kind: "edit", paths: ["n.ipynb"] }],
  ["Glob", { pattern: "/etc/*" }, { kind: "other" }],
  ["Glob", { pattern: "**/*.ts", path: "src" }, { kind: "search", paths: ["src"] }],
  ["Glob", { pattern: "{a,../b}/*", path: "src" }, { kind: "other" }],
  ["Agent", { description: "Look" }, { kind: "think" }],
  ["Agent", { isolation: "worktree" }, { kind: "other" }],
  ["SomethingNew", {}, { kind: "other" }],
])("%s %j is described", (name, input, expected) => {
  expect(actionOf(name, input)).toMatchObject(expected);
});

test("credits that the API says are in use are billed as overage", () => {
  const rate_limit_info = {
    status: "allowed",
    rateLimitType: "five_hour",
    utilization: 0.5,
    overageInUse: true,
  };
  const events = new Translator("subscription").translate({
    type: "rate_limit_event",
    rate_limit_info,
  });
  expect(events).toContainEqual({ type: "billing", billing: "overage" });
});

test("a keep-alive is no event", () => {
  expect(new Translator("subscription").translate({ type: "keep_alive" })).toEqual([]);
});

test.each([
  ["org_signin_ended", "auth"],
  ["gateway_signin_required", "auth"],
  ["proxy_invalid", "unavailable"],
])("a start that fails with %s is %s", (startup_failure_reason, kind) => {
  expect(startupFailure({ startup_failure_reason, errors: ["No."] }).kind).toBe(kind);
});
