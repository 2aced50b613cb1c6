// The machines that people really have: proxies, sandboxes of the vendors' own, caps, and what a run leaves behind.
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { codex } from "@stitchwork/adapter-codex";
import { gemini } from "@stitchwork/adapter-gemini";
import { systemSandbox } from "@stitchwork/sandbox";
import { describe, expect, onTestFinished, test } from "vitest";

import { startEchoMcp } from "./support/echo-mcp.ts";
import { ADAPTERS, AGENTS, DIALECTS } from "./support/fleet.ts";
import { codexDialect } from "./support/models/codex.ts";
import { geminiDialect } from "./support/models/gemini.ts";
import { singleAgent } from "./support/single-agent.ts";
import { echo, shell } from "./support/steps.ts";

/** A proxy that refuses everything, and notes what it was asked for. */
async function startProxy() {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(502).end();
  }).on("connect", (request, socket) => {
    asked.push(request.url);
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, asked };
}

describe.each(AGENTS)("%s", (agent) => {
  test("keeps loopback calls from a proxy, and leaves no process or temporary file", async () => {
    const [proxy, server] = await Promise.all([startProxy(), startEchoMcp()]);
    onTestFinished(() => server.close());
    const env = { HTTP_PROXY: proxy.url, http_proxy: proxy.url, no_proxy: "example.com" };
    const { sandbox, model, run, gateway } = await singleAgent(
      ADAPTERS[agent](),
      DIALECTS[agent](),
      { env, trustProject: true, warm: {} },
    );
    const mcpServers = [
      { name: "own", type: "http", url: server.url, headers: { Authorization: "secret" } },
    ];
    const request = { model: model.model, permissions: "approve-all" };
    model.script([echo("own"), shell("echo $no_proxy")]);
    expect(await run({ ...request, mcpServers })).toMatchObject({ ok: true });
    expect(model.requests.at(-1).toolResults.join()).toMatch(/http:secret[^]*example\.com,127/);
    expect(proxy.asked.filter((url) => url.includes("127.0.0.1"))).toEqual([]);

    // A spare that is ended as it starts may leave Claude Code's own probe, which names no owner.
    const countFiles = () =>
      readdirSync(sandbox.env.TMPDIR, { recursive: true }).filter(
        (name) => name.startsWith("claude") && !name.includes("fswatch-probe"),
      ).length;
    model.script([
      shell("nohup sleep 985 >/dev/null 2>&1 & setsid sleep 984 >/dev/null 2>&1 & sleep 0.2"),
    ]);
    expect(await run(request)).toMatchObject({ ok: true });
    await expect
      .poll(() => sandbox.processes().filter((command) => /sleep 98/.test(command)), {
        timeout: 10_000,
      })
      .toEqual([]);
    await gateway.close();
    expect(
      countFiles(),
      readdirSync(sandbox.env.TMPDIR, { recursive: true }).join(),
    ).toBeLessThanOrEqual(1);
  });
});

describe("gemini", () => {
  const login = { security: { auth: { selectedType: "oauth-personal" } } };

  test.each(["missing", "worthless"])(
    "says that a login is %s, and waits for nobody",
    async (kind) => {
      const { run, put } = await singleAgent(gemini(), geminiDialect({ settings: login }));
      if (kind === "worthless") put("~/.gemini/oauth_creds.json", {});
      expect((await run()).failure).toMatchObject({
        kind: "auth",
        message: expect.stringContaining("To log in"),
      });
    },
  );

  test("with a login but no method selected, is not ticked by doctor", async () => {
    const { gateway, put, run } = await singleAgent(
      gemini(),
      geminiDialect({ settings: { security: {} } }),
    );
    put("~/.gemini/oauth_creds.json", {});
    const [{ problem }] = await gateway.diagnose();
    expect(problem).toContain("/auth");
    expect((await run()).failure.message).toContain(problem);
  });

  test("with its own sandbox on, runs a command only in Stitchwork's", async () => {
    const settings = { tools: { sandbox: "docker", useRipgrep: false } };
    const { model, run, cwd } = await singleAgent(gemini(), geminiDialect({ settings }), {
      sandboxProvider: systemSandbox(),
    });
    model.script([shell("touch ran")]);
    expect(await run({ allow: ["touch *"] })).toMatchObject({
      warnings: [expect.stringContaining("approve-sandboxed")],
    });
    expect(existsSync(join(cwd, "ran"))).toBe(false);
    expect(await run({ permissions: "approve-sandboxed" })).toMatchObject({
      ok: true,
      changedFiles: ["ran"],
    });
  });
});

test.each([
  ["a spending cap", { spend_control: { reached: true } }],
  ["a refusal that no window shows", { rate_limit: { allowed: false, limit_reached: true } }],
])("codex with %s has nothing left", async (_, report) => {
  const { gateway } = await singleAgent(codex(), codexDialect({ report }));
  expect(await gateway.quota()).toMatchObject([{ headroom: 0, exhausted: true }]);
});
