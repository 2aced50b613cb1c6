// What the lab says of the real CLIs' commands, questions and queues.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { afterAll, beforeAll, expect, test } from "vitest";

import { Workspace } from "../packages/cli/fixtures/workspace.ts";
import { launchBrowser } from "./support/browser.ts";
import { AGENTS, DIALECTS } from "./support/fleet.ts";
import { button, openTab, see } from "./support/lab-page.ts";
import { createSandbox } from "./support/sandbox.ts";
import { startServing } from "./support/serving.ts";
import { shell } from "./support/steps.ts";

let browser;
let sandbox;
beforeAll(async () => {
  browser = await launchBrowser();
  sandbox = await createSandbox(AGENTS.map((agent) => DIALECTS[agent]()));
});
afterAll(() => Promise.all([browser.close(), sandbox.close()]));

async function openConsole(agent) {
  const model = sandbox.model(agent);
  model.reset();
  const space = new Workspace({ agents: { [agent]: { model: model.model } } });
  Object.assign(space.env, sandbox.env, { STITCHWORK_HOME: join(space.root, "home/.stitchwork") });
  const { link } = await startServing(space, ["lab", "--port=0"]);
  const page = await openTab(browser, link.href, { expectedErrors: /net::ERR_/ });
  page.setDefaultTimeout(60_000);
  await page.getByRole("link", { name: "Console" }).click();
  await page.getByLabel("Agent").filter({ visible: true }).selectOption(agent);

  async function say(text) {
    const box = page.getByLabel("Message").filter({ visible: true });
    await box.fill(text);
    await page.keyboard.press("Enter");
    await see(page.locator(".prompt"), text);
    await expect.poll(() => box.inputValue(), { timeout: 20_000 }).toBe("");
  }
  return { page, model, space, say };
}

test.each(AGENTS)("on %s, a command that fails, is denied or is stopped says so", async (agent) => {
  const { page, model, say } = await openConsole(agent);
  const statusOf = (command) => page.locator(".tool", { hasText: command }).locator(".status");

  model.script([shell("echo oops > out; exit 3")]);
  await say("One");
  await see(statusOf("exit 3"), "waiting for you");
  await button(page, "Allow").click();
  await see(statusOf("exit 3"), /exit 3|failed/);
  await see(page.locator(".markdown"), "says: One");

  model.script([shell("touch refused")]);
  await say("Two");
  await button(page, "Deny").click();
  await see(statusOf("touch refused"), "denied");
  await button(page, "Interrupt").waitFor({ state: "detached" });

  model.script([shell("touch begun; sleep 100")]);
  await say("Three");
  await button(page, "Allow").click();
  await see(statusOf("sleep 100"), "running");
  await button(page, "Interrupt").click();
  await see(statusOf("sleep 100"), "stopped");
});

test("messages to a busy Gemini are queued, and after a crash run in order", async () => {
  const { page, model, space, say } = await openConsole("gemini");
  model.script({ type: "hang" });
  await say("First");
  await expect.poll(() => model.requests.length, { timeout: 60_000 }).toBe(1);
  for (const text of ["Second", "Third", "Fourth"]) await say(text);
  await button(page.locator(".prompt", { hasText: "Third" }), "Withdraw").click();
  await see(page, "withdrawn");
  expect(await button(page, "Withdraw").count()).toBe(2);

  model.reset();
  const [record] = globSync(join(space.env.STITCHWORK_HOME, "**/hub.json"));
  process.kill(JSON.parse(readFileSync(record, "utf8")).pid, "SIGKILL");
  await see(page.locator(".markdown"), "Fourth");
  const order = await page.locator(".prompt > p, .markdown").allInnerTexts();
  expect(order.filter((text) => text !== "Third")).toEqual([
    "First",
    "Second",
    expect.stringMatching(/^gemini says: .*Second/s),
    "Fourth",
    "gemini says: Fourth",
  ]);
});

test.each([
  ["claude", "AskUserQuestion"],
  ["opencode", "question"],
])("a question from %s has its options' descriptions", async (agent, name) => {
  const { page, model, say } = await openConsole(agent);
  const options = [
    { label: "A", description: "Quick" },
    { label: "B", description: "Safe" },
  ];
  const questions = [{ question: "Which?", header: "Way", options, multiSelect: false }];
  model.script([{ type: "tool", name, args: { questions } }]);
  await say("Ask me");
  await page.getByLabel("B Safe").check();
  await button(page, "Answer").click();
  await see(page.locator(".markdown"), "says: Ask me");
  expect(model.requests[1].toolResults[0]).toContain('"Which?"="B"');
});
