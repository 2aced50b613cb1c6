import { createGateway } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import {
  APICallError,
  convertToModelMessages,
  createProviderRegistry,
  generateText,
  Output,
  readUIMessageStream,
  streamText,
  tool,
} from "ai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";

import { AgentCallError, createStitchwork } from "./index.ts";

globalThis.AI_SDK_LOG_WARNINGS = false;

const LIMIT = { failure: { kind: "quota", message: "Spent.", resetsAt: Date.now() + 3_600_000 } };
const PNG = Buffer.from("89504e470d0a1a0a", "hex");
const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });

function setUp(settings = {}) {
  const [one, two] = [fakeAdapter({ id: "one" }), fakeAdapter({ id: "two" })];
  const gateway = createGateway({ adapters: [one, two], env: {}, prefer: ["one"] });
  onTestFinished(() => gateway.close());
  const stitchwork = createStitchwork({ gateway, ...settings });
  const live = () => gateway.sessions.list({ destroyed: false });
  return { one, two, gateway, stitchwork, live, model: stitchwork("auto") };
}

function work({ emit }) {
  const call = { type: "tool", id: "1", kind: "read", name: "Read", title: "Read a" };
  emit({ type: "thought", text: "Hm." });
  emit({ type: "text", text: "I will look." });
  emit({ ...call, status: "running", input: { path: "a" } });
  emit({ ...call, status: "completed", output: "content" });
  emit({ type: "text", text: "It is " });
  emit({ type: "text", text: "fine." });
  emit({ type: "usage", inputTokens: 100, cachedTokens: 30, outputTokens: 20 });
}

describe("an answer", () => {
  test("of generateText is the final message, beside the work that led to it", async () => {
    const { one, model } = setUp();
    one.script = work;
    const result = await generateText({ model, prompt: "Look" });
    expect(result).toMatchObject({
      text: "It is fine.",
      finishReason: "stop",
      reasoning: [{ text: "Hm." }, { text: "I will look." }],
      toolCalls: [{ toolName: "Read", input: { path: "a" }, providerExecuted: true }],
      toolResults: [{ output: "content" }],
      usage: { totalTokens: 120, inputTokenDetails: { cacheReadTokens: 30, noCacheTokens: 70 } },
      providerMetadata: { stitchwork: { agent: "one", changedFiles: [] } },
    });
    expect(result.toolCalls[0].invalid).toBeUndefined();
  });

  test.each([
    ["one", { text: "live" }, "fine."],
    ["auto", {}, "I will look."],
    ["auto", { text: "live" }, "fine."],
  ])("of streamText on %s with %j has every message, and %j early", async (id, settings, early) => {
    const { one, stitchwork } = setUp(settings);
    const heard = Promise.withResolvers();
    one.script = (turn) => (work(turn), heard.promise);
    const result = streamText({ model: stitchwork(id), prompt: "Look" });
    for await (const piece of result.textStream) if (piece === early) heard.resolve();
    expect(await result.text).toBe("I will look.\n\nIt is fine.");
    expect(await result.toolResults).toMatchObject([{ output: "content" }]);
  });

  test.each([
    ["generateText", generateText, {}, "Whole."],
    ["streamText", streamText, {}, "Whole."],
    ["streamText with live text", streamText, { text: "live" }, "Hal\n\nWhole."],
    ["streamText with final text", streamText, { text: "final" }, "Whole."],
  ])("of %s is not garbled by a failover", async (_, call, settings, text) => {
    const { one, two, model } = setUp(settings);
    one.script = ({ emit }) => {
      emit({ type: "tool", id: "1", kind: "read", name: "Read", title: "a", status: "running" });
      emit({ type: "text", text: "Hal" });
      return LIMIT;
    };
    two.script = "Whole.";
    const result = await call({ model, prompt: "Go" });
    expect(await result.text).toBe(text);
    const content = await result.content;
    expect(content.map(({ type }) => type)).toContain("tool-error");
    const cut = content.filter((part) => part.text === "Hal");
    expect(cut.every((part) => part.providerMetadata.stitchwork.withdrawn)).toBe(true);
  });

  test.each([generateText, streamText])("with a schema is the valid JSON alone", async (call) => {
    const { one, model } = setUp();
    one.script = (turn) => (one.turns.length === 1 ? work(turn) : '```json\n{"sum":3}\n```');
    const output = Output.object({ schema: z.object({ sum: z.number() }) });
    expect(await (await call({ model, prompt: "Add", output })).output).toEqual({ sum: 3 });
    one.script = "[1]";
    expect(await (await call({ model, prompt: "Any", output: Output.json() })).output).toEqual([1]);
  });

  test("is not begun with an unknown way to stream it", async () => {
    const { one, model } = setUp({ text: "Live" });
    await expect(generateText({ model, prompt: "Go" })).rejects.toThrow("live, messages, final");
    expect(one.turns).toEqual([]);
  });

  test("that was cut off is kept", async () => {
    const { one, model } = setUp();
    one.script = ({ emit }) => {
      emit({ type: "text", text: "Long" });
      return { failure: { kind: "truncated", message: "Cut off." } };
    };
    const result = await generateText({ model, prompt: "Go" });
    expect(result).toMatchObject({ text: "Long", finishReason: "length" });
  });
});

describe("a conversation", () => {
  test.each([
    ["its messages", generateText, async (result) => result.response.messages],
    ["its text", generateText, async (result) => [assistant(result.text)]],
    ["a stream's messages", streamText, async (result) => (await result.response).messages],
    [
      "a UI message",
      streamText,
      async (result) => {
        const stream = readUIMessageStream({ stream: result.toUIMessageStream() });
        return convertToModelMessages((await Array.fromAsync(stream)).slice(-1));
      },
    ],
  ])("that goes on from %s reuses its session", async (_, call, answerOf) => {
    const { one, stitchwork } = setUp();
    one.script = work;
    const messages = [];
    for (const text of ["First", "Second", "Third"]) {
      messages.push(user(text));
      const model = stitchwork("auto", { allow: ["make"] });
      messages.push(...(await answerOf(await call({ model, messages }))));
    }
    expect(one.turns[2]).toMatchObject({ text: "Third", history: ["First", "Second"] });
  });

  test("that differs in any way starts a session from its messages", async () => {
    const { one, stitchwork } = setUp();
    const deny = [];
    const model = stitchwork("auto", { deny });
    one.script = "Noted.";
    const next = [user("Remember aardvark"), assistant("Noted."), user("What was it?")];
    const foreign = { toolCallId: "x", toolName: "look", providerExecuted: true };
    const calls = [
      { type: "tool-call", ...foreign, input: {} },
      { type: "tool-result", ...foreign, output: { type: "json", value: { seen: "zebra" } } },
    ];
    for (const differently of [
      () => ({ messages: next.with(1, assistant("Edited.")) }),
      () => ({ instructions: "Be brief." }),
      () => ({ model: stitchwork("auto", { deny, onPermission: () => true }) }),
      () => void deny.push("make"),
      () => ({ messages: next.toSpliced(1, 0, assistant(calls)) }),
    ]) {
      await generateText({ model, messages: next.slice(0, 1) });
      await generateText({ model, messages: next, ...differently() });
      expect(one.turns.at(-1)).toMatchObject({
        history: [],
        text: expect.stringContaining("aardvark"),
      });
    }
    expect(one.turns.at(-1).text).toContain("zebra");
  });

  test("that forks has its session in one branch only", async () => {
    const { one, model } = setUp();
    await generateText({ model, prompt: "Hi" });
    const branch = (text) =>
      generateText({ model, messages: [user("Hi"), assistant("Hi"), user(text)] });
    await Promise.all([branch("Left"), branch("Right")]);
    const histories = one.turns.slice(1).map(({ history }) => history);
    expect(histories).toEqual(expect.arrayContaining([["Hi"], []]));
  });

  test("goes on after its session has been ended, and few sessions are kept", async () => {
    const { gateway, stitchwork, model, live } = setUp();
    await generateText({ model, prompt: "Hi" });
    await gateway.sessions.get(live()[0].id).destroy();
    const messages = [user("Hi"), assistant("Hi"), user("More")];
    expect((await generateText({ model, messages })).text).toContain("More");

    for (let count = 0; count < 12; count++) await generateText({ model, prompt: `${count}` });
    await vi.waitFor(() => expect(live()).toHaveLength(8));
    await stitchwork.endSessions();
    await generateText({ model: stitchwork("auto", { keepSession: false }), messages });
    expect(live()).toEqual([]);
  });
});

describe("a call's options", () => {
  test("reach the agent", async () => {
    const { two, stitchwork, live } = setUp({ permissions: "deny-all" });
    await generateText({
      model: createProviderRegistry({ stitchwork }).languageModel("stitchwork:two/vendor/big"),
      instructions: "Be brief.",
      reasoning: "xhigh",
      providerOptions: { stitchwork: { maxTurns: 3 } },
      messages: [
        user([
          { type: "text", text: "Look" },
          { type: "file", mediaType: "image", data: PNG },
          { type: "file", mediaType: "text/plain", filename: "a.txt", data: Buffer.from("words") },
        ]),
      ],
    });
    expect(two.turns[0]).toMatchObject({
      text: "Look\n\na.txt:\nwords",
      attachments: [{ mediaType: "image/png", data: PNG.toString("base64") }],
      options: {
        model: "vendor/big",
        effort: "max",
        systemPrompt: { append: "Be brief." },
        permissions: "deny-all",
        maxTurns: 3,
      },
    });
    expect(live()[0].settings.timeoutSeconds).toBe(3600);
  });

  test.each([generateText, streamText])("that cannot be honoured are warnings", async (call) => {
    const { one, model } = setUp();
    one.script = ({ emit }) => (emit({ type: "warning", message: "Careful" }), "Hi");
    const tools = { look: tool({ inputSchema: z.object({}), execute: () => "" }) };
    const result = await call({ model, prompt: "Go", temperature: 0, tools });
    expect(await result.warnings).toEqual([
      { type: "unsupported", feature: "temperature" },
      { type: "unsupported", feature: "tools", details: expect.stringContaining("{ tools }") },
      { type: "other", message: "Careful" },
    ]);
  });

  test("that are wrong are errors before any agent works", async () => {
    const { one, stitchwork, model, live } = setUp();
    const tools = { look: tool({ inputSchema: z.object({}) }) };
    const pdf = { type: "file", mediaType: "application/pdf", data: Buffer.from("%PDF") };
    for (const [options, words] of [
      [{ model: stitchwork("nobody") }, "nobody"],
      [{ model: stitchwork("auto", { permission: "deny-all" }) }, "permission"],
      [{ messages: [user(" ")] }, "empty"],
      [{ messages: [user([pdf])] }, "name it in the prompt"],
      [{ tools, toolChoice: "required" }, "{ tools }"],
    ]) {
      const call = generateText({ model, messages: [user("Go")], ...options });
      await expect(call).rejects.toThrow(words);
    }
    expect([one.turns, live()]).toEqual([[], []]);
  });
});

describe("a turn that stops", () => {
  test("at a limit is a typed error, and is not tried again", async () => {
    const { one, stitchwork, live } = setUp();
    one.script = LIMIT;
    const error = await generateText({ model: stitchwork("one"), prompt: "Go" }).catch((e) => e);
    expect([AgentCallError.isInstance(error), APICallError.isInstance(error)]).toEqual([
      true,
      true,
    ]);
    expect(error).toMatchObject({ statusCode: 429, isRetryable: false, failure: LIMIT.failure });

    const onError = vi.fn();
    const result = streamText({ model: stitchwork("one"), prompt: "Go", onError });
    expect(await result.finishReason).toBe("error");
    expect(onError.mock.calls[0][0].error.result.refused).toBe(true);
    expect([one.turns.length, live()]).toEqual([1, []]);
  });

  test("by an abort throws its reason, or ends the stream as aborted", async () => {
    const { one, model, live } = setUp();
    let controller = new AbortController();
    one.script = ({ stopped }) => (controller.abort(), stopped);
    const call = generateText({ model, prompt: "Go", abortSignal: controller.signal });
    await expect(call).rejects.toMatchObject({ name: "AbortError" });

    controller = new AbortController();
    const { fullStream } = streamText({ model, prompt: "Go", abortSignal: controller.signal });
    expect((await Array.fromAsync(fullStream)).at(-1).type).toBe("abort");
    await vi.waitFor(() => expect(live()).toEqual([]));
  });

  test("because its stream is cancelled stops the agent", async () => {
    const { one, model, live } = setUp();
    one.script = ({ stopped }) => stopped;
    const { stream } = await model.doStream({ prompt: [user([{ type: "text", text: "Go" }])] });
    await vi.waitUntil(() => one.turns.length > 0);
    await stream.cancel();
    expect(one.turns[0].signal.aborted).toBe(true);
    await vi.waitFor(() => expect(live()).toEqual([]));
  });
});
