// What the lab says of launches, forecasts, limits and the vendors' own conversations.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { spentConversation } from "@stitchwork/config";
import { Ledger } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { afterAll, beforeAll, expect, test } from "vitest";

import { asks } from "../packages/core/fixtures/gateway.ts";
import { TOKEN } from "../packages/server/fixtures/rig.ts";
import { start } from "../packages/server/fixtures/start.ts";
import { Project } from "../packages/tasks/fixtures/project.ts";
import { launchBrowser } from "./support/browser.ts";
import { button, openTab, see } from "./support/lab-page.ts";

const HOUR = 3_600_000;

let browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

const open = (rig) => openTab(browser, `${rig.url}/?token=${TOKEN}`, { expectedErrors: /net::/ });

async function say(page, text) {
  await page.getByLabel("Message").filter({ visible: true }).fill(text);
  await page.keyboard.press("Enter");
}

test("a launch names its folder, mode, bill and files, and keeps its answer over a reload", async () => {
  const { root: cwd, env } = new Project();
  const finish = Promise.withResolvers();
  const agent = fakeAdapter({
    billing: "api",
    async script({ requestPermission }) {
      await requestPermission({ kind: "edit", name: "edit", title: "Edit", paths: ["a.txt"] });
      writeFileSync(join(cwd, "a.txt"), "fresh\n");
      await finish.promise;
      return "All mended.";
    },
  });
  const http = { cwd, permissions: "approve-edits" };
  const page = await open(await start({ cwd, env, http, adapters: [agent] }));
  await see(page, `approve-edits in ${cwd}`);
  await page.getByLabel("Input").fill("my change");
  await button(page, "Run").click();
  await see(page.getByRole("article", { name: "fake" }), "working");

  await page.reload();
  finish.resolve();
  for (const text of ["All mended.", "Changed a.txt", "This was billed per token."]) {
    await see(page.locator(".outcome"), text);
  }
});

test("a gauge shows its forecast", async () => {
  let lagMs = 2 * HOUR;
  const ledger = new Ledger({ now: () => Date.now() - lagMs });
  const agent = fakeAdapter();
  const rig = await start({ ledger, adapters: [agent] });
  const resetsAt = Date.now() + 2 * HOUR;
  for (const usedFraction of [0.1, 0.8]) {
    const windows = [{ name: "5-hour", usedFraction, resetsAt, durationMs: 5 * HOUR }];
    agent.script = ({ emit }) => (emit({ type: "quota", windows }), "Done.");
    await rig.gateway.run({ prompt: "Go" });
    lagMs = 0;
  }
  await see((await open(rig)).locator(".forecast"), "at this pace, runs out");
});

test("a conversation from a vendor's own CLI is listed and continued", async () => {
  const other = fakeAdapter({ id: "other", script: "Carried on." });
  const adapters = [fakeAdapter({ id: "vendor", store: spentConversation() }), other];
  const page = await open(await start({ adapters }));
  await page.getByRole("link", { name: "Console" }).click();
  await page.getByRole("link", { name: /Fix the retry test.*own CLI/ }).click();
  await see(page, "This continues");
  await say(page, "Finish it");
  await see(page, "Carried on.");
  expect(other.turns[0].text).toContain("leave the test alone");
});

test("a session whose agent is spent can wait for it", async () => {
  const failure = { kind: "quota", message: "Spent.", resetsAt: Date.now() + HOUR };
  const agent = fakeAdapter({ script: { failure } });
  const rig = await start({ adapters: [agent] });
  const page = await open(rig);
  await page.getByRole("link", { name: "Console" }).click();
  await page.getByLabel("Agent").filter({ visible: true }).selectOption("fake");
  await say(page, "Feed the aardvark");
  await button(page, "Wait for fake").click();
  await see(page, "Waiting until");

  agent.script = "Fed.";
  await rig.gateway.clearHolds();
  await see(page, "Fed.");
  expect(agent.turns.at(-1).text).toContain("aardvark");
});

test("a tab in the background says in its title that a request waits", async () => {
  const make = { kind: "execute", name: "shell", title: "make" };
  const agent = fakeAdapter({ script: asks(make) });
  const rig = await start({ adapters: [agent] });
  const page = await open(rig);
  await page.getByRole("link", { name: "Console" }).click();
  await see(page, "What needs doing?");
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  (await rig.gateway.sessions.create({ interactive: true })).send("Go");
  await expect.poll(() => page.title(), { timeout: 20_000 }).toMatch(/^\(1\) Waiting for you/);
});
