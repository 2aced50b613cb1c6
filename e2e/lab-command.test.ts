// `stitchwork lab` as a user runs it: the hub, other processes and a real browser.
import { execFileSync } from "node:child_process";
import { chmodSync, globSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";

import { ECHO_AGENT, MAIN, Workspace } from "../packages/cli/fixtures/workspace.ts";
import { launchBrowser } from "./support/browser.ts";
import { expectAccessible, openTab, see } from "./support/lab-page.ts";
import { startServing } from "./support/serving.ts";

const DEMO_CONFIG = join(import.meta.dirname, "../examples/demo.config.json");

let browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

async function connect({ cwd, env }) {
  const client = new Client({ name: "editor", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [...MAIN, "serve"], cwd, env }),
  );
  onTestFinished(() => client.close());
  return client;
}

test.each([["--demo"], [`--config=${DEMO_CONFIG}`]])(
  "lab %s is alive with no agent installed",
  async (flag) => {
    const space = new Workspace();
    const lab = await startServing(space, ["lab", flag, "--port=0"]);
    const page = await openTab(browser, lab.link.href);
    await see(page, "Stitches healing");
    await see(page, "vendor, just now");
    await page.getByRole("link", { name: "Review", exact: true }).waitFor();
    await expectAccessible(page);

    await page.getByRole("link", { name: "Review", exact: true }).click();
    await see(page, "OpenCode takes over");
    await see(page.locator(".sessions ul ul"), "Explain the retry loop");
    await page.getByRole("button", { name: "Allow", exact: true }).click();
    await see(page, "all 42 pass");
    await page.close();
    expect(await lab.stop()).toMatchObject({ code: 0 });
    await vi.waitFor(
      async () => expect((await space.json("agents", "list")).agents).toEqual([]),
      20_000,
    );
  },
);

test("the lab shows another process's run, steers an MCP client's subagent, and survives a restart", async () => {
  const space = new Workspace();
  const lab = await startServing(space, ["lab", "--port=0"]);
  const page = await openTab(browser, lab.link.href, { expectedErrors: /net::ERR_/ });
  const slow = space.start(["run", "@sleep:60000 <b>slow</b>"]);
  await page.getByRole("region", { name: "In progress" }).getByText("<b>slow</b>").waitFor();
  await expectAccessible(page);
  slow.child.kill("SIGKILL");
  await page.getByRole("region", { name: "In progress" }).waitFor({ state: "detached" });
  await space.run(["run", "from a terminal"]);
  await page.getByRole("row", { name: /echo.*done/ }).waitFor();

  const client = await connect(space);
  const call = async (name, args) =>
    (await client.callTool({ name, arguments: args })).structuredContent;
  const { agent } = await call("subagent_create", { agent: "echo", name: "Note taker" });
  await call("subagent_send", { agentId: agent.agentId, content: "@perm", idempotencyKey: "1" });

  await page.getByRole("link", { name: "Review", exact: true }).click();
  await page.getByRole("heading", { name: "Note taker" }).waitFor();
  await page.getByRole("button", { name: "Allow", exact: true }).click();
  await see(page, "permission: allow_once");

  expect(await lab.stop()).toMatchObject({ code: 0 });
  await see(page, "The server is not answering");
  const again = await startServing(space, ["lab", "--port", lab.link.port]);
  expect(again.link.href).toBe(lab.link.href);
  await see(page, /^Live$/);
  await page.getByLabel("Message").fill("still there");
  await page.keyboard.press("Enter");
  await see(page.locator(".markdown"), "still there");
});

test("when its hub is killed, the lab comes back at the same link, with its sessions", async () => {
  const space = new Workspace();
  const { link } = await startServing(space, ["lab", "--port=0"]);
  const headers = { Authorization: `Bearer ${link.searchParams.get("token")}` };
  const sessions = async (method) =>
    (
      await fetch(new URL("/sessions", link), {
        method,
        headers: { ...headers, "Content-Type": "application/json" },
        body: method === "POST" ? "{}" : undefined,
      })
    ).json();
  const hubPid = () => {
    const [file] = globSync(join(space.env.HOME, ".stitchwork/**/hub.json"));
    return JSON.parse(readFileSync(file, "utf8")).pid;
  };
  const { id } = await sessions("POST");
  const first = hubPid();
  process.kill(first, "SIGKILL");
  await vi.waitFor(() => expect(hubPid()).not.toBe(first), 30_000);
  await vi.waitFor(
    async () => expect(await sessions("GET")).toMatchObject({ sessions: [{ id }] }),
    30_000,
  );
});

test("a read-only lab has a token of its own, from a key that only the user can read", async () => {
  const space = new Workspace();
  const full = await startServing(space, ["lab", "--port=0"]);
  await full.stop();
  const { link } = await startServing(space, ["lab", "--read-only", "--port", full.link.port]);
  const create = async (from) => {
    const headers = { Authorization: `Bearer ${from.searchParams.get("token")}` };
    return (await fetch(new URL("/sessions", link), { method: "POST", headers })).status;
  };
  expect([await create(full.link), await create(link)]).toEqual([401, 403]);
  expect(statSync(join(space.env.HOME, ".stitchwork/http.key")).mode & 0o777).toBe(0o600);
});

test("--open gives the browser an address that works once and holds no token", async () => {
  const space = new Workspace();
  const opener = space.write("../bin/xdg-open", '#!/bin/sh\necho "$1" > opened\n');
  chmodSync(opener, 0o755);
  space.env.PATH = dirname(opener);
  const { link } = await startServing(space, ["lab", "--demo", "--open", "--port=0"]);
  const opened = await vi.waitFor(
    () => new URL(readFileSync(join(space.cwd, "opened"), "utf8")),
    20_000,
  );

  expect(opened.href).not.toContain(link.searchParams.get("token"));
  expect((await openTab(browser, opened.href)).url()).toBe(`${link.origin}/`);
  await expect(fetch(opened)).rejects.toThrow();
});

test("a port in use is one line; a bad port or a host is a usage error", async () => {
  const space = new Workspace();
  const { port } = (await startServing(space, ["lab", "--port=0"])).link;
  for (const command of [["lab"], ["lab", "--demo"], ["http"]]) {
    expect(await space.run([...command, "--port", port])).toEqual({
      code: 1,
      stdout: "",
      stderr: `error: Port ${port} is in use. Stop what is using it, or choose another with --port.\n`,
    });
  }
  expect((await space.run(["lab", "--port=70000"])).code).toBe(2);
  expect((await space.run(["lab", "--host=localhost"])).code).toBe(2);
});

test("http and lab show one hub, and --origin lets another page in", async () => {
  const space = new Workspace();
  const origin = "http://localhost:5173";
  const http = await startServing(space, ["http", "--port=0", "--no-auth", "--origin", origin]);
  const created = await fetch(new URL("/sessions", http.link), {
    method: "POST",
    headers: { origin, "Content-Type": "application/json" },
    body: JSON.stringify({ name: "From a client" }),
  });
  expect(created.headers.get("access-control-allow-origin")).toBe(origin);

  const lab = await startServing(space, ["lab", "--port=0"]);
  const page = await openTab(browser, lab.link.href);
  await page.getByRole("link", { name: "Console" }).click();
  await see(page, "From a client");
});

test("the lab and an MCP client follow the config and the skills, and outlast a broken edit", async () => {
  const space = new Workspace();
  const configure = (content) => space.write("../home/.stitchwork/config.json", content);
  const lab = await startServing(space, ["lab", "--port=0"]);
  const page = await openTab(browser, lab.link.href);
  const client = await connect(space);
  const run = async () =>
    JSON.stringify(await client.callTool({ name: "agent_run", arguments: { prompt: "Hello" } }));
  expect(await run()).toContain('"ok":true');

  configure({ agents: { echo: { ...ECHO_AGENT, limits: { requests: 1 } } } });
  expect(await run()).toContain('"ok":false');
  await see(page, "config, 1/1");

  configure("{ broken");
  await see(page, /The last good config still applies.*config\.json:1:3/);
  await see(page, "config, 1/1");
  expect(await run()).toContain('"ok":false');

  configure({ agents: { echo: ECHO_AGENT } });
  await page.getByText("The last good config").waitFor({ state: "detached" });
  expect(await run()).toContain('"ok":true');
  configure("{ broken again");
  expect(await run()).toMatch(/The last good config still applies.*"ok":true/);

  space.write("skills/haiku.md", "---\ndescription: A short poem\n---\nWrite a haiku.");
  await page.getByRole("option", { name: "haiku" }).waitFor({ state: "attached" });
});

test("the demo has a task to review and a run to continue, in a project that it then removes", async () => {
  const space = new Workspace();
  const bin = dirname(space.write("../bin/empty", ""));
  symlinkSync(execFileSync("which", ["git"], { encoding: "utf8" }).trim(), join(bin, "git"));
  const temp = dirname(space.write("../temp/empty", ""));
  Object.assign(space.env, { PATH: bin, TMPDIR: temp });
  const lab = await startServing(space, ["lab", "--demo", "--port=0"]);
  const page = await openTab(browser, lab.link.href);
  await see(page, "20% is kept for you");
  await page.getByRole("link", { name: "Tasks" }).click();
  await page.getByRole("link", { name: "Fix the retry delay" }).first().click();
  await see(page.locator(".diff"), "+    await sleep(Math.min(");
  await page.getByRole("button", { name: "Apply", exact: true }).first().click();
  await see(page, "applied");
  await page.getByRole("link", { name: "Console" }).click();
  await page.getByRole("link", { name: "How does retry() wait?" }).waitFor();

  await page.close();
  await lab.stop();
  expect([readdirSync(temp), readdirSync(space.cwd)]).toEqual([["empty"], []]);
});
