import { readFileSync } from "node:fs";

import { expect, onTestFinished, test, vi } from "vitest";

import { failureOfError } from "../failures.ts";
import { actionOf } from "../tools.ts";
import { Translator } from "./translator.ts";

function recorded(name: string): any[] {
  const text = readFileSync(new URL(`../../recordings/${name}.jsonl`, import.meta.url), "utf8");
  const lines = text.trim().split("\n");
  return lines.map((line) => JSON.parse(line).event.payload).filter((e) => e.properties.sessionID);
}

function translate(name: string): any[] {
  const events = recorded(name);
  const info = events.findLast(({ type }) => type === "message.updated").properties.info;
  vi.setSystemTime(info.time.created);
  onTestFinished(() => void vi.useRealTimers());
  const translator = new Translator({ id: info.sessionID, mcpServers: [] });
  return events.flatMap((event) =>
    event.type === "permission.asked"
      ? { type: "asked", ...translator.actionFor(event.properties)[0] }
      : translator.read(event),
  );
}

test("a turn with a write gives each event once, and not the user's own text", () => {
  const change = { kind: "edit", paths: ["/home/user/project/hello.txt"], diff: "+hello" };
  expect(translate("write-file")).toMatchObject([
    { type: "model", model: "mock/mock-model" },
    { type: "step" },
    { type: "tool", status: "running", name: "write" },
    { type: "asked", ...change },
    { type: "tool", status: "completed", ...change },
    { type: "usage", inputTokens: 100, outputTokens: 20 },
    { type: "step" },
    ...["opencode ", "says: ", "write"].map((text) => ({ type: "text", text })),
    { type: "usage", inputTokens: 100, outputTokens: 20 },
  ]);
});

test("a step counts once, with the cache in its input and reasoning in its output", () => {
  const step = recorded("write-file").find((event) => event.properties.part?.tokens);
  step.properties.part.tokens = {
    input: 50,
    output: 13,
    reasoning: 7,
    cache: { read: 40, write: 10 },
  };
  const translator = new Translator({ id: step.properties.sessionID, mcpServers: [] });
  expect([step, step].flatMap((event) => translator.read(event))).toEqual([
    { type: "usage", inputTokens: 100, outputTokens: 20, cachedTokens: 40 },
  ]);
});

test("a retry two hours ahead is a spent plan, and a plain one is a throttle", () => {
  const spent = translate("usage-limit").find(({ type }) => type === "retry");
  expect(spent.failure).toMatchObject({ kind: "quota", resetsAt: spent.retryAt, model: "mock/" });
  const throttled = translate("rate-429").find(({ type }) => type === "retry");
  expect(throttled.failure).toMatchObject({ kind: "rate_limit", resetsAt: undefined });
});

test("a rejected key is an auth failure", () => {
  const { error } = recorded("auth").find(({ type }) => type === "session.error").properties;
  expect(failureOfError(error)).toEqual({ kind: "auth", message: "Incorrect API key provided." });
});

test("a patch lists every file, and where each moves to", () => {
  const files = [{ filePath: "/p/a", movePath: "/etc/a" }, { filePath: "/p/b" }];
  const call = { name: "apply_patch", input: {}, metadata: { filepath: "a, b", files } };
  expect(actionOf(call, []).paths).toEqual(["/p/a", "/etc/a", "/p/b"]);
});

test("a tool is not credited to a server that only shares the start of its name", () => {
  const call = { name: "hub_admin_delete", input: {}, metadata: {} };
  expect(actionOf(call, ["hub", "other"]).mcpServer).toBe("hub");
  expect(actionOf(call, ["hub", "hub_admin"]).mcpServer).toBeUndefined();
});

test("a content filter is no failed login", () => {
  const error = {
    name: "ContentFilterError",
    data: { message: "Forbidden by the content policy" },
  };
  expect(failureOfError(error)?.kind).toBe("other");
});
