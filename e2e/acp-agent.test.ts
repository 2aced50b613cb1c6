// `stitchwork acp` on the real CLIs, under the SDK's client and under acpx.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { faultsIn } from "../packages/acp-agent/fixtures/frames.ts";
import { editorOf } from "../packages/acp-agent/fixtures/test-editor.ts";
import { MAIN } from "../packages/cli/fixtures/workspace.ts";
import { newUser } from "./support/command-user.ts";
import { ECHO_MCP_SCRIPT } from "./support/echo-mcp.ts";
import { AGENTS } from "./support/fleet.ts";
import { eventually } from "./support/program.ts";
import { CLI_FOLDER } from "./support/sandbox.ts";
import { echo, shell } from "./support/steps.ts";

const LIMIT = { type: "error", error: "usage-limit" };
const say = (text) => ({ type: "text", text });

/** Runs acpx against an agent's command, and gives the frames of both sides. */
async function acpx(space, agent, ...args) {
  const command = [process.execPath, ...agent].map((word) => JSON.stringify(word)).join(" ");
  const flags = ["--agent", command, "--format", "json", "--ttl", "1"];
  const { child, ended } = space.spawn(join(CLI_FOLDER, "acpx"), [...flags, ...args]);
  child.stdin.end();
  const { code, stdout, stderr } = await ended;
  expect(code, stdout + stderr).toBe(0);
  const lines = stdout.trim().split("\n");
  const frames = lines.map((line) => JSON.parse(line)).filter(({ jsonrpc }) => jsonrpc);
  expect(faultsIn(frames)).toEqual([]);
  const chunks = frames
    .map(({ params }) => params?.update)
    .filter((update) => update?.sessionUpdate === "agent_message_chunk");
  return { frames, stdout, text: chunks.map(({ content }) => content.text).join("") };
}

test.each(AGENTS)("%s asks with a diff, in one card, and can be cancelled", async (agent) => {
  const { sandbox, space } = await newUser(agent);
  const server = sandbox.model(agent);
  const path = join(space.cwd, "a.txt");
  await space.spawn("git", ["init"]).ended;
  const editor = await editorOf(space.start(["acp"]).child);
  const id = await editor.open(space.cwd);
  await editor.choose(id, "agent", agent);

  server.script([{ type: "write", path, content: "hello\n" }, shell("touch b.txt"), say("Done.")]);
  editor.answer = ({ toolCall }) => (toolCall.kind === "edit" ? "allow_once" : "reject_once");
  expect(await editor.prompt(id, "Write a.txt")).toBe("end_turn");
  const diff = { type: "diff", path, oldText: null, newText: "hello\n" };
  expect(editor.asked[0].toolCall.content).toEqual([diff]);
  expect(editor.cards).toMatchObject([
    { kind: "edit", status: "completed", content: expect.arrayContaining([diff]) },
    { kind: "execute", status: "failed", title: "touch b.txt" },
  ]);
  expect(editor.text).toBe("Done.");
  expect(readFileSync(path, "utf8")).toBe("hello\n");
  expect(await space.run(["undo", "--yes"])).toMatchObject({ code: 0 });
  expect(existsSync(path)).toBe(false);

  server.reset();
  server.script({ type: "hang" });
  const prompt = editor.prompt(id, "Wait");
  await eventually(() => server.requests.length > 0);
  await editor.cancel(id);
  expect(await prompt).toBe("cancelled");
  editor.leave();
});

test("a thread survives a limit with the editor's MCP server, and then a restart", async () => {
  const { sandbox, space } = await newUser("claude", "codex");
  const [claude, codex] = [sandbox.model("claude"), sandbox.model("codex")];
  const { command, args } = JSON.parse((await space.run(["connect", "zed"])).stdout).agent_servers
    .Stitchwork;
  const env = [{ name: "SECRET", value: "sesame" }];
  const mcpServers = [
    { name: "My tools", command: process.execPath, args: [ECHO_MCP_SCRIPT, "mine"], env },
  ];
  space.env.CLAUDE_CODE_ENABLE_TODO_TOOLS = "1";
  const first = space.spawn(command, args);
  const editor = await editorOf(first.child);
  const sessionId = await editor.open(space.cwd, { mcpServers });
  await editor.choose(sessionId, "agent", "prefer:claude");
  await editor.choose(sessionId, "effort", "high");
  const step = { subject: "Look it up", description: "In the tools" };
  claude.script([{ type: "tool", name: "TaskCreate", args: step }, LIMIT]);
  codex.script([echo("My_tools"), say("Found.")]);

  expect(await editor.prompt(sessionId, "Find the aardvark")).toBe("end_turn");
  expect(editor.text).toMatch(
    /> claude stopped \(out of quota\), so codex takes over.*\s+Found\.$/,
  );
  expect(editor.all("plan")[0].entries).toMatchObject([{ content: "Look it up" }]);
  expect(codex.requests.at(-1).toolResults.join()).toContain("sesame");
  expect(codex.requests[0].raw).toContain('"effort":"high"');
  editor.leave();
  expect(await first.ended).toMatchObject({ code: 0, stderr: "" });
  expect(await sandbox.survivors(10_000)).toEqual([]);

  const later = await editorOf(space.spawn(command, args).child);
  const { sessions } = await later.call("session/list", { cwd: space.cwd });
  expect(sessions).toMatchObject([{ sessionId, title: "Find the aardvark" }]);
  await later.call("session/load", { sessionId, cwd: space.cwd, mcpServers });
  expect(later.text).toMatch(/codex takes over.*\s+Found\.$/);
  codex.reset();
  await later.prompt(sessionId, "Again");
  // With a handover, the prompt would be more than these words.
  expect(later.text).toBe("codex says: Again");
  expect(codex.requests[0].raw).toContain("aardvark");
  later.leave();
});

test("acpx keeps a session over several processes, and through a limit", async () => {
  const { sandbox, space } = await newUser("claude", "codex");
  const run = (...args) => acpx(space, [...MAIN, "acp"], ...args);
  const path = join(space.cwd, "a.txt");
  await run("sessions", "new");
  await run("set", "agent", "prefer:claude");
  sandbox.model("claude").script([{ type: "write", path, content: "hello\n" }, say("Written.")]);
  const first = await run("--approve-all", "prompt", "Write of the aardvark");
  expect(first.text).toBe("Written.");
  expect(first.frames.map(({ method }) => method)).toContain("session/request_permission");
  expect(readFileSync(path, "utf8")).toBe("hello\n");
  expect(await sandbox.survivors(20_000)).toEqual([]);

  sandbox.model("claude").script(LIMIT);
  sandbox.model("codex").script(say("Finished."));
  expect((await run("prompt", "Go on")).text).toMatch(/codex takes over.*\s+Finished\.$/);
  expect(sandbox.model("codex").requests[0].raw).toContain("aardvark");
});

test("the example is an agent for acpx", async () => {
  const { sandbox, space } = await newUser("codex");
  const server = sandbox.model("codex");
  server.script([shell("git push"), say("I may not.")]);
  const example = [MAIN[0], join(import.meta.dirname, "../examples/acp-agent.ts")];
  const { text, stdout } = await acpx(space, example, "--approve-all", "exec", "Push it");
  expect(text).toBe("I may not.");
  expect(stdout).toContain("git push was denied");
  expect(server.requests[0].raw).toContain("Write a failing test before each fix.");
});
