// Two logins of the real Claude Code, and the real clients' own names.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { MAIN } from "../packages/cli/fixtures/workspace.ts";
import { newUser } from "./support/command-user.ts";
import { CLAUDE_LOGIN_TOKEN } from "./support/models/claude.ts";

test("in its folders a named account's own login pays, has its own hold, and keeps the work", async () => {
  const { sandbox, space } = await newUser("claude", "codex");
  const login = join(sandbox.home, ".claude-work/.credentials.json");
  cpSync(join(sandbox.home, ".claude/.credentials.json"), login);
  writeFileSync(
    login,
    readFileSync(login, "utf8").replace(CLAUDE_LOGIN_TOKEN, `${CLAUDE_LOGIN_TOKEN}-work`),
  );
  const account = {
    extends: "claude",
    env: { CLAUDE_CONFIG_DIR: "~/.claude-work" },
    folders: [space.cwd],
  };
  const absent = { binary: "not-installed" };
  space.write("../home/.stitchwork/config.json", {
    agents: { "claude-work": account, gemini: absent, opencode: absent },
  });
  space.env.CLAUDE_CODE_OAUTH_TOKEN = "personal";
  const model = sandbox.model("claude");

  expect(await space.json("run", "Hello")).toMatchObject({ ok: true, agent: "claude-work" });
  expect(model.requests[0].headers.authorization).toMatch(/-work$/);
  expect((await space.json("usage", "--by", "agent")).rows).toMatchObject([
    { key: "claude-work", prepaidTokens: 120, outsideTokens: 0 },
  ]);

  model.script({ type: "error", error: "usage-limit" });
  const spent = await space.json("run", "Again");
  expect(spent.attempts).toMatchObject([{ agent: "claude-work" }]);
  expect(spent.failure.message).toContain("work in this folder stays with claude-work");
  expect(
    (await space.json("run", "--explain", "-C", sandbox.home, "--prefer", "claude")).agent,
  ).toBe("claude");
});

test.each([
  ["claude", "codex"],
  ["codex", "claude"],
])("agent_run from the real %s goes to %s", async (client, other) => {
  const { sandbox, space } = await newUser(client, other);
  const server = {
    name: "sw",
    command: process.execPath,
    args: [...MAIN, "serve"],
    env: space.env,
  };
  const file = join(space.env.STITCHWORK_HOME, "config.json");
  const config = JSON.parse(readFileSync(file, "utf8"));
  // The client's own plan has by far the most to lose.
  writeFileSync(
    file,
    JSON.stringify({
      agents: { ...config.agents, [other]: { ...config.agents[other], reserve: 0.55 } },
    }),
  );
  sandbox
    .model(client)
    .script([{ type: "mcp", server: "sw", tool: "agent_run", args: { prompt: "Second opinion" } }]);
  const only = space.write("../client.json", { mcpServers: [server] });
  await space.run(["--config", only, "run", "--agent", client, "-p", "approve-all", "Ask"]);
  expect(sandbox.model(other).requests).toMatchObject([{ prompt: "Second opinion" }]);
});
