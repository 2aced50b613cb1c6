import { readFileSync } from "node:fs";

import { expect, test, vi } from "vitest";

import { failureOf, parseRetryLog } from "./failures.ts";
import { quotaOf } from "./quota.ts";
import { answerRequest } from "./requests.ts";
import { commandOf } from "./tools.ts";
import { Translator } from "./translator.ts";

const context = {
  cwd: "/project",
  serverNames: new Map(),
  env: {},
  hook: { unwrap: (script) => ({ script }) },
};

/** Plays what Codex 0.177.4 sent about one thread. */
function play(name) {
  const text = readFileSync(new URL(`../recordings/${name}.jsonl`, import.meta.url), "utf8");
  const messages = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { threadId: id, turn } = messages.find(({ method }) => method === "turn/completed").params;
  const translator = new Translator({ ...context, id, model: "gpt", billing: "subscription" });
  const events = messages.flatMap((message) => translator.translate(message));
  const of = (type): any[] => events.filter((event) => event.type === type);
  return { events, of, failure: turn.error && translator.failure(turn.error) };
}

test("an edit comes with its path and diff, and the answer once", () => {
  const { of } = play("approval-file");
  const edit = { kind: "edit", paths: ["/home/user/project1/hello.txt"], diff: "+hello" };
  expect(of("tool")).toMatchObject([
    { ...edit, status: "running" },
    { ...edit, status: "completed" },
  ]);
  expect(of("text").map(({ text }) => text)).toEqual(["code", "x sa", "ys: ", "go"]);
  expect(of("raw")).toEqual([]);
});

test("text that starts again after a cut stream resets the answer", () => {
  const { of, failure } = play("disconnect");
  expect(of("text_reset")).toHaveLength(5);
  expect(failure.kind).toBe("other");
});

test("a spent plan takes its reset from the window, and repeats no usage", () => {
  const { of, failure } = play("write-then-limit");
  const [spent] = of("quota").at(-1).windows;
  expect(spent).toMatchObject({ name: "5-hour", usedFraction: 1 });
  expect(failure).toMatchObject({ kind: "quota", resetsAt: spent.resetsAt });
  expect(of("usage")).toMatchObject([{ inputTokens: 100, outputTokens: 20 }]);
});

test("two turns, a compaction and a turn count once each, across an overflow", () => {
  const { of } = play("overflow-then-compact");
  expect(of("usage").map(({ inputTokens }) => inputTokens)).toEqual([100, 100, 100, 100]);
});

test.each([
  ["rate-429", "rate_limit", "rate_limit"],
  ["auth", "auth", "auth"],
  ["server-500", "overloaded", "overloaded"],
  ["overloaded", undefined, "overloaded"],
  ["insufficient-quota", undefined, "quota"],
])("%s is first retried as %s, and ends as %s", (name, retried, kind) => {
  const { of, failure } = play(name);
  expect([of("retry")[0]?.failure.kind, failure.kind]).toEqual([retried, kind]);
});

test.each([
  ["unauthorized", "Your weekly allowance is used up", "quota"],
  ["rateLimitExceeded", "Limit of tokens per day reached", "quota"],
  ["projectSpendLimitExceeded", "The project's spend limit is reached", "billing"],
])("a spent plan that comes as %s is known by its wording", (codexErrorInfo, message, kind) => {
  expect(failureOf({ message, codexErrorInfo }, [], "gpt").kind).toBe(kind);
});

test("a model's own limit binds that model alone", () => {
  const primary = { usedPercent: 100, windowDurationMins: 10_080, resetsAt: 2000 };
  const limits = { limitId: "spark", limitName: "GPT-Spark", secondary: null, credits: null };
  const { windows } = quotaOf({ ...limits, primary });
  expect(windows).toMatchObject([{ name: "weekly gpt-spark", model: "gpt-spark" }]);
  const message = "You’ve hit your usage limit for GPT-Spark. Switch to another model now.";
  const error = { message, codexErrorInfo: "usageLimitExceeded" };
  const failure = { kind: "quota", model: "gpt-spark", resetsAt: 2_000_000 };
  expect(failureOf(error, windows, "gpt-spark")).toMatchObject(failure);
});

test.each([
  'WARN codex_core::responses_retry: retrying response stream \x1b[3mturn_id\x1b[0m=t-1 delay=3600s error_kind="retry_limit" http_status_code=429',
  '{"fields":{"message":"retrying response stream","turn_id":"t-1","delay":"3600s","http_status_code":429}}',
])("a retry is read from the log line %j", (line) => {
  const { turnId, retry } = parseRetryLog(line);
  expect([turnId, retry.failure.kind]).toEqual(["t-1", "rate_limit"]);
  expect((retry.retryAt - Date.now()) / 3_600_000).toBeCloseTo(1, 1);
});

test.each([
  ["/bin/bash -lc 'cat a'", "cat a"],
  [String.raw`/bin/bash -lc "echo \"it's\" > "'$A'`, `echo "it's" > $A`],
  ["./bin/bash -lc 'cat a'", "./bin/bash -lc 'cat a'"],
])(
  "the command line %j has a title that is its script, unless its shell is unknown",
  (command, title) => {
    expect(commandOf(command, context)).toMatchObject({
      action: { title },
      isOpaque: title === command,
    });
  },
);

test.each([
  ["sessionBudgetExceeded", "session budget exceeded", "budget"],
  ["policyCapacityUnavailable", "policy-restricted capacity unavailable", "overloaded"],
])("%s is no spent plan", (codexErrorInfo, message, kind) => {
  expect(failureOf({ message, codexErrorInfo }, [], "gpt").kind).toBe(kind);
});

test("a request for the network is not judged by its command", async () => {
  const requestPermission = vi.fn(async () => ({ allowed: false }));
  const params = { command: "/bin/bash -lc ls", networkApprovalContext: { host: "example.com" } };
  const request = { method: "item/commandExecution/requestApproval", params };
  const answer = await answerRequest(request, { ...context, turn: { requestPermission } });
  expect(answer).toEqual({ decision: "decline" });
  expect(requestPermission.mock.calls).toMatchObject([[{ kind: "fetch" }, { isOpaque: true }]]);
});
