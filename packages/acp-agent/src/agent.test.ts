import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { createGateway, sqliteJournal } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";

import { faultsIn } from "../fixtures/frames.ts";
import { TestEditor } from "../fixtures/test-editor.ts";
import { createAcpAgent } from "./index.ts";

const LIMIT = { failure: { kind: "quota", message: "Spent. See [this](http://example.com)." } };
const COMMAND = { kind: "execute", name: "sh", title: "make" };
const hang = ({ stopped }) => stopped;

function newFolder() {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "stitchwork-acp-")));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  return cwd;
}

async function setUp({ capabilities, cwd = newFolder(), agents, ...options } = {}) {
  const [one, two] = agents ?? [fakeAdapter({ id: "one" }), fakeAdapter({ id: "two" })];
  const gateway = createGateway({
    adapters: [one, two],
    cwd,
    env: {},
    prefer: ["one"],
    ...options,
  });
  onTestFinished(() => gateway.close());
  const [there, back] = [new TransformStream(), new TransformStream()];
  const agent = createAcpAgent(gateway).connect({
    readable: there.readable,
    writable: back.writable,
  });
  const editor = new TestEditor({ readable: back.readable, writable: there.writable });
  await editor.initialize(capabilities);
  const load = (sessionId) => editor.call("session/load", { sessionId, cwd, mcpServers: [] });
  return { one, two, gateway, cwd, agent, editor, load, id: await editor.open(cwd) };
}

const valuesOf = ({ configOptions }) => configOptions.map(({ currentValue }) => currentValue);

test("the check of frames finds a wrong one", () => {
  const update = { sessionUpdate: "plan", entries: [{ content: "no status" }] };
  const frames = [
    { jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } },
    { jsonrpc: "2.0", id: 1, method: "session/prompt", params: { sessionId: "s", prompt: [] } },
    { jsonrpc: "2.0", id: 1, result: { stopReason: "tired" } },
  ];
  expect(faultsIn(frames)).toHaveLength(2);
});

describe("a prompt", () => {
  test("streams thought, text, a plan and a diff", async () => {
    const { one, editor, id, cwd } = await setUp();
    const edit = { type: "tool", id: "e", kind: "edit", name: "Edit", title: "Edit a" };
    const diff = "@@ -1,2 +1,2 @@\n same\n-old\n+new\n@@ -9 +9 @@\n-last\n\\ No newline\n+end";
    one.script = ({ emit }) => {
      emit({ type: "thought", text: "Hm" });
      emit({ type: "plan", steps: [{ text: "Edit", status: "in_progress" }] });
      emit({ ...edit, status: "running", paths: ["a"], diff });
      emit({ ...edit, status: "completed", output: "```" });
      emit({ type: "text", text: "Do", messageId: "1" });
      emit({ type: "text", text: "ne.", messageId: "1" });
      emit({ type: "text", text: "More.", messageId: "2" });
    };
    expect(await editor.prompt(id, "Go")).toBe("end_turn");
    expect(editor.text).toBe("Done.\n\nMore.");
    expect(editor.all("agent_thought_chunk")).toMatchObject([{ content: { text: "Hm" } }]);
    expect(editor.all("plan")[0].entries).toMatchObject([{ content: "Edit" }]);
    const path = join(cwd, "a");
    expect(editor.cards).toMatchObject([{ status: "completed", locations: [{ path }] }]);
    expect(editor.cards[0].content).toEqual([
      { type: "diff", path, oldText: "same\nold\n", newText: "same\nnew\n" },
      { type: "diff", path, oldText: "last\n", newText: "end\n" },
      { type: "content", content: { type: "text", text: "````\n```\n````" } },
    ]);
  });

  test("takes mentions, embedded files and images", async () => {
    const { one, editor, id } = await setUp();
    await editor.prompt(id, [
      { type: "text", text: "Compare " },
      { type: "resource_link", name: "a", uri: "https://example.com/a" },
      { type: "text", text: " with " },
      { type: "resource", resource: { uri: "untitled:b", text: "unsaved" } },
      { type: "image", mimeType: "image/png", data: "AAAA" },
    ]);
    expect(one.turns[0]).toMatchObject({
      text: "Compare `https://example.com/a` with `untitled:b`\n\nThe content of `untitled:b`:\n```\nunsaved\n```",
      attachments: [{ mediaType: "image/png", data: "AAAA" }],
    });
  });

  test("survives a limit, which is announced as plain text", async () => {
    const { one, two, editor, id } = await setUp();
    await editor.prompt(id, "Remember aardvark");
    one.script = ({ emit }) => {
      emit({ type: "tool", id: "c", ...COMMAND, status: "running" });
      return LIMIT;
    };
    two.script = "Finished.";
    expect(await editor.prompt(id, "Go on")).toBe("end_turn");
    expect(editor.text).toBe(
      "\n\n> one stopped (out of quota), so two takes over. Spent. See \\[this\\](http://example.com).\n\nFinished.",
    );
    expect(editor.cards).toMatchObject([{ status: "failed" }]);
    expect(two.turns[0].text).toContain("aardvark");
  });

  test("says so when a limit was known before it began", async () => {
    const { one, gateway, editor, id } = await setUp();
    await editor.prompt(id, "First");
    one.script = LIMIT;
    await gateway.run({ agent: "one", prompt: "Elsewhere" });
    await editor.prompt(id, "Second");
    expect(editor.text).toMatch(/^\s+> two takes over from one\./);
  });

  test("that fails is an error with the reason, and the thread goes on", async () => {
    const { one, editor, id } = await setUp();
    one.script = { failure: { kind: "other", message: "It broke." } };
    await expect(editor.prompt(id, "Go")).rejects.toMatchObject({
      message: "It broke.",
      data: { failure: { kind: "other" } },
    });
    one.script = ({ emit }) => {
      emit({ type: "text", text: "Long" });
      return { failure: { kind: "truncated", message: "Cut off." } };
    };
    expect(await editor.prompt(id, "Again")).toBe("max_tokens");
  });

  test("is cancelled with those behind it, and the next one runs", async () => {
    const { one, editor, id } = await setUp();
    one.script = hang;
    const prompts = Promise.all([editor.prompt(id, "First"), editor.prompt(id, "Second")]);
    await vi.waitUntil(() => one.turns.length > 0);
    await editor.cancel(id);
    expect(await prompts).toEqual(["cancelled", "cancelled"]);
    one.script = "Here.";
    expect(await editor.prompt(id, "Third")).toBe("end_turn");
    expect(one.turns).toHaveLength(2);
  });

  test("stops when the client leaves", async () => {
    const { one, agent, editor, id } = await setUp();
    one.script = hang;
    editor.prompt(id, "Go").catch(() => {});
    await vi.waitUntil(() => one.turns.length > 0);
    agent.close();
    await vi.waitFor(() => expect(one.turns[0].signal.aborted).toBe(true));
  });

  test("gives a warning once, as a notice where the client shows those", async () => {
    const { one, editor, id } = await setUp({ capabilities: { session: { notices: {} } } });
    one.script = ({ emit }) => (emit({ type: "warning", message: "Careful" }), "Hi");
    await editor.prompt(id, "Go");
    expect(editor.all("notice")).toMatchObject([{ title: "Careful" }]);
    await editor.prompt(id, "Go");
    expect([editor.text, editor.all("notice")]).toEqual(["Hi", []]);
  });
});

describe("a request for permission", () => {
  const asking =
    (order) =>
    async ({ emit, requestPermission }) => {
      const report = (status) => emit({ type: "tool", id: "c", ...COMMAND, status });
      if (order === "after") report("running");
      const { allowed } = await requestPermission(COMMAND);
      if (order !== "without") report(allowed ? "completed" : "failed");
      return String(allowed);
    };

  test.each(
    ["before", "after", "without"].flatMap((order) => [
      [order, "allow_once", "true", "completed"],
      [order, "reject_once", "false", "failed"],
      [order, "not-an-option", "false", "failed"],
    ]),
  )("%s its call, answered %s, has one card", async (order, answer, text, status) => {
    const { one, editor, id } = await setUp();
    one.script = asking(order);
    editor.answer = () => answer;
    await editor.prompt(id, "Go");
    expect(editor.text).toBe(text);
    expect(editor.cards).toMatchObject([
      { status, toolCallId: editor.asked[0].toolCall.toolCallId },
    ]);
  });

  test("is not repeated after always", async () => {
    const { one, editor, id } = await setUp();
    one.script = asking("after");
    editor.answer = () => "allow_always";
    await editor.prompt(id, "Go");
    await editor.prompt(id, "Again");
    expect([editor.text, editor.asked.length]).toEqual(["true", 1]);
    expect(editor.asked[0].options[1].name).toBe("Always allow this exact command");
  });

  test("is denied if the client fails, and withdrawn when it expires", async () => {
    const { one, editor, id } = await setUp({ permissionTimeoutSeconds: 0.2 });
    one.script = asking("after");
    editor.answer = () => Promise.reject(new Error("No dialogs"));
    await editor.prompt(id, "Go");
    expect(editor.text).toBe("false");

    const withdrawn = Promise.withResolvers();
    editor.answer = (_, signal) => {
      signal.addEventListener("abort", () => withdrawn.resolve("allow_once"));
      return withdrawn.promise;
    };
    await editor.prompt(id, "Again");
    await withdrawn.promise;
    expect(editor.text).toBe("false");
  });

  test("that is cancelled ends the turn", async () => {
    const { one, editor, id } = await setUp();
    one.script = asking("after");
    editor.answer = () => ({ outcome: { outcome: "cancelled" } });
    expect(await editor.prompt(id, "Go")).toBe("cancelled");
  });

  test.each([
    [{ elicitation: { form: {} } }, '[["b"],["x","y"]]'],
    [{}, "nothing"],
  ])("a question is a form, or is not asked: %j", async (capabilities, text) => {
    const { one, editor, id } = await setUp({ capabilities });
    const questions = [
      { question: "Which?", options: ["a", "b"] },
      { question: "And?", options: ["x", "y"], multiple: true },
    ];
    one.script = async ({ askUser }) => JSON.stringify(await askUser(questions)) ?? "nothing";
    editor.answer = () => ({
      action: "accept",
      content: { question1: "b", question2: ["x", "y"] },
    });
    await editor.prompt(id, "Go");
    expect(editor.text).toBe(text);
  });
});

describe("choices", () => {
  test("reach the agent, and the conversation goes with them", async () => {
    const { one, two, gateway, editor, id, cwd } = await setUp();
    await editor.prompt(id, "Remember aardvark");
    await editor.choose(id, "agent", "auto");
    await editor.prompt(id, "Same");
    expect(one.turns[1].history).toEqual(["Remember aardvark"]);

    void editor.call("session/set_mode", { sessionId: id, modeId: "approve-edits" });
    void editor.choose(id, "effort", "high");
    const chosen = editor.choose(id, "agent", "prefer:two");
    await editor.prompt(id, "Next");
    expect(valuesOf(await chosen)).toEqual(["approve-edits", "prefer:two", "high"]);
    expect(two.turns[0].options).toMatchObject({ permissions: "approve-edits", effort: "high" });
    expect(two.turns[0].text).toContain("aardvark");
    expect(gateway.sessions.list({ destroyed: false })).toHaveLength(1);
    expect((await editor.call("session/list", { cwd })).sessions).toMatchObject([
      { sessionId: id, title: "Remember aardvark" },
    ]);
  });

  test("a named agent does not fail over", async () => {
    const { two, editor, id } = await setUp();
    two.script = LIMIT;
    await editor.choose(id, "agent", "two");
    await expect(editor.prompt(id, "Go")).rejects.toThrow("Spent");
  });

  test("a stricter mode stops the turn that began under a wider one", async () => {
    const { one, editor, id } = await setUp({ defaultPermissions: "approve-edits" });
    one.script = hang;
    const prompt = editor.prompt(id, "Go");
    await vi.waitUntil(() => one.turns.length > 0);
    await editor.choose(id, "mode", "approve-all");
    expect(one.turns[0].signal.aborted).toBe(false);
    await editor.choose(id, "mode", "approve-reads");
    expect(await prompt).toBe("cancelled");
  });
});

test("the client's MCP servers reach the agent, under names that it takes", async () => {
  const { one, editor, cwd } = await setUp();
  const pairs = [{ name: "KEY", value: "secret" }];
  const mcpServers = [
    { name: "My server", command: "serve", args: ["-x"], env: pairs },
    { type: "http", name: "My.server", url: "http://localhost/mcp", headers: pairs },
  ];
  await editor.prompt(await editor.open(cwd, { mcpServers }), "Go");
  expect(one.turns[0].options.mcpServers).toEqual([
    { name: "My_server", command: "serve", args: ["-x"], env: { KEY: "secret" } },
    { type: "http", name: "My_server_", url: "http://localhost/mcp", headers: { KEY: "secret" } },
  ]);
});

describe("load", () => {
  test("after a restart replays the thread, and resumes the agent's own conversation", async () => {
    const cwd = newFolder();
    const agents = [fakeAdapter({ id: "one" }), fakeAdapter({ id: "two" })];
    const start = () => setUp({ cwd, agents, journal: sqliteJournal(join(cwd, "journal.db")) });
    const before = await start();
    before.one.script = "Noted.";
    await before.editor.prompt(before.id, "First");
    await before.editor.choose(before.id, "effort", "low");
    await before.editor.prompt(before.id, "Second");
    await before.gateway.close();

    const { editor, load, one } = await start();
    expect(valuesOf(await load(before.id))).toEqual(["approve-reads", "auto", "low"]);
    const said = editor.updates.map(({ content }) => content.text);
    expect(said).toEqual(["First", "Noted.", "Second", "Noted."]);
    await editor.prompt(before.id, "Third");
    expect(one.turns[2]).toMatchObject({ text: "Third", history: [one.turns[1].text] });
  });

  test("takes up a closed thread, and a run without its permissions", async () => {
    const { one, gateway, editor, load, id } = await setUp();
    await editor.prompt(id, "Remember aardvark");
    await editor.call("session/close", { sessionId: id });
    expect(gateway.sessions.list({ destroyed: false })).toEqual([]);
    const run = await gateway.run({ prompt: "Remember zebra", permissions: "approve-all" });

    for (const [thread, word] of [
      [id, "aardvark"],
      [run.sessionId, "zebra"],
    ]) {
      expect((await load(thread)).modes.currentModeId).toBe("approve-reads");
      await editor.prompt(thread, "What was it?");
      expect(one.turns.at(-1).text).toContain(word);
    }
    expect((await editor.call("session/list", {})).sessions).toHaveLength(2);
  });
});

test("a long list comes in pages, and its oldest thread loads", async () => {
  const { gateway, editor, load } = await setUp();
  for (let count = 0; count < 53; count++) await gateway.run({ prompt: `Task ${count}` });
  const first = await editor.call("session/list", {});
  const second = await editor.call("session/list", { cursor: first.nextCursor });
  expect([first.sessions.length, second.sessions.length]).toEqual([50, 3]);
  expect(second.nextCursor).toBeUndefined();
  await load(second.sessions[2].sessionId);
  expect(editor.text).toBe("Task 0");
});

test("a wrong request is an error that says what to do", async () => {
  const { editor, load, id, cwd } = await setUp();
  const audio = [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }];
  for (const [request, code, words] of [
    [() => editor.open("relative"), -32602, "absolute path"],
    [() => editor.open(join(cwd, "missing")), -32602, "no folder"],
    [() => load("nothing"), -32002, "Start a new one"],
    [() => editor.prompt("nothing", "Go"), -32002, "Load it"],
    [() => editor.prompt(id, " "), -32602, "empty"],
    [() => editor.prompt(id, audio), -32602, "only text and images"],
    [() => editor.choose(id, "effort", "huge"), -32602, "default, low"],
    [() => editor.choose(id, "colour", "red"), -32602, "mode, agent, effort"],
    [() => editor.choose(id, "mode", "approve-sandboxed"), -32603, "needs a sandbox"],
    [() => editor.call("session/list", { cursor: "x" }), -32602, "cursor did not come from a list"],
  ]) {
    await expect(request()).rejects.toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
  }
  expect(await editor.prompt(id, "Go")).toBe("end_turn");
});
