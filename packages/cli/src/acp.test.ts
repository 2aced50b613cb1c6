import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { editorOf } from "../../acp-agent/fixtures/test-editor.ts";
import { Workspace } from "../fixtures/workspace.ts";

test("connect zed prints an agent that keeps its threads in the history", async () => {
  const space = new Workspace();
  const { agent_servers: servers } = JSON.parse((await space.run(["connect", "zed"])).stdout);
  expect(servers.Stitchwork.type).toBe("custom");
  const { child, ended } = space.spawn(servers.Stitchwork.command, servers.Stitchwork.args);
  const editor = await editorOf(child);
  expect(await editor.prompt(await editor.open(space.cwd), "Hello")).toBe("end_turn");
  expect(editor.text).toContain("Hello");
  editor.leave();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
  expect((await space.run(["history"])).stdout).toContain("Hello");
});

test("each folder has its own config, and a broken one fails only its sessions", async () => {
  const space = new Workspace();
  const other = join(space.root, "other");
  mkdirSync(other);
  space.write("stitchwork.config.json", "{");
  space.write("../other/stitchwork.config.json", { defaultPermissions: "deny-all" });
  const { child, ended } = space.start(["acp"]);
  const editor = await editorOf(child);
  await expect(editor.open(space.cwd)).rejects.toThrow("stitchwork.config.json");
  const { modes } = await editor.call("session/new", { cwd: other, mcpServers: [] });
  expect(modes.currentModeId).toBe("deny-all");
  editor.leave();
  expect((await ended).code).toBe(0);
});

test("connect zed refuses the flags of the MCP server", async () => {
  const ending = await new Workspace().run(["connect", "zed", "--tools", "run"]);
  expect(ending).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("--tools") });
});

test("connect vscode prints an MCP server", async () => {
  const { servers } = JSON.parse((await new Workspace().run(["connect", "vscode"])).stdout);
  expect(servers.stitchwork).toMatchObject({ type: "stdio", command: process.execPath });
  expect(servers.stitchwork.args.slice(-3)).toEqual(["serve", "--wait", "50"]);
});

test("connect codex passes on what the other agents need in a cloud or behind a proxy", async () => {
  const { stdout } = await new Workspace().run(["connect", "codex"]);
  const needed =
    "CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX AWS_PROFILE AWS_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GOOGLE_CLOUD_LOCATION CODEX_API_KEY STITCHWORK_HOME http_proxy https_proxy no_proxy";
  const names = JSON.parse(/^env_vars = (.*)/m.exec(stdout)[1]);
  expect(names).toEqual(expect.arrayContaining(needed.split(" ")));
});
