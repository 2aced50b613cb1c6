import { expect, test } from "vitest";

import { Transcript } from "./transcript.ts";

function fold(...events) {
  const placed = events.map((event, cursor) => ({ cursor, at: 0, turnId: "one", ...event }));
  const { messages } = new Transcript(placed);
  expect(new Set(messages.map(({ id }) => id)).size).toBe(messages.length);
  return messages
    .filter(({ role }) => role !== "notice")
    .map(({ role, text, status }) => text ?? status ?? role);
}

const say = (text, messageId?) => ({ type: "text", text, messageId });
const call = { kind: "execute", name: "shell", title: "make" };
const tool = (status) => ({ type: "tool", id: "1", status, ...call });
const result = (output, turnId = "one") => ({ type: "result", result: { output }, turnId });

test("words join until a tool call or a new message, and a call changes in place", () => {
  const events = [
    say("a"),
    say("b"),
    tool("running"),
    say("c"),
    tool("completed"),
    say("d"),
    say("e", "next"),
  ];
  expect(fold(...events)).toEqual(["ab", "completed", "cd", "e"]);
});

test("a message that is sent in mid-answer does not split the answer", () => {
  expect(fold(say("a"), { type: "steered", prompt: "More" }, say("b"))).toEqual(["ab", "More"]);
});

test("a retry withdraws its own text, and never an earlier turn's answer", () => {
  const reset = { type: "text_reset" };
  expect(fold(say("lost"), reset, say("kept"), result("kept"), reset, say("next"))).toEqual([
    "kept",
    "end",
    "next",
  ]);
});

test("an answer that never streamed is taken from the result", () => {
  expect(fold({ type: "started" }, result("{}"))).toEqual(["{}", "end"]);
});

test("a failover stops the open calls, and the next agent may use their ids", () => {
  expect(fold(tool("running"), { type: "attempt", agent: "b" }, tool("completed"))).toEqual([
    "stopped",
    "completed",
  ]);
});

test("a denied call is one message, whether the agent reports it before or after asking", () => {
  const denied = { type: "denied", denial: { ...call, message: "No." } };
  expect(fold(tool("running"), denied, tool("failed"))).toEqual(["denied"]);
  expect(fold(denied, tool("failed"))).toEqual(["denied"]);
});

test("each answer follows its own prompt, however early the next was queued", () => {
  const queued = (turnId) => ({ type: "queued", prompt: turnId, turnId });
  const events = [queued("one"), { type: "started" }, queued("two"), say("1"), result("1")];
  expect(fold(...events, { type: "started", turnId: "two" }, say("2"))).toEqual([
    "one",
    "1",
    "end",
    "two",
    "2",
  ]);
});
