// The lab's main flows in Firefox.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { afterAll, beforeAll, expect, test } from "vitest";

import { TOKEN } from "../packages/server/fixtures/rig.ts";
import { start } from "../packages/server/fixtures/start.ts";
import { Project } from "../packages/tasks/fixtures/project.ts";
import { launchFirefox } from "./support/browser.ts";
import { button, openTab, see } from "./support/lab-page.ts";

let browser;
beforeAll(async () => void (browser = await launchFirefox()));
afterAll(() => browser.close());

test("the table, a chat with a request, its diff and undo, and a task", async () => {
  const { root: cwd, env } = new Project();
  const agent = fakeAdapter({
    async script({ requestPermission, options }) {
      await requestPermission({ kind: "edit", name: "edit", title: "Edit", paths: ["a.txt"] });
      writeFileSync(join(options.cwd, "a.txt"), "fresh\n");
      return "It is **done**.";
    },
  });
  const tasks = { permissions: "approve-edits" };
  const rig = await start({ cwd, env, http: { cwd }, adapters: [agent], tasks });
  const page = await openTab(browser, `${rig.url}/?token=${TOKEN}`);
  const content = () => readFileSync(join(cwd, "a.txt"), "utf8");
  const sayIn = async (view, text) => {
    await page.getByRole("link", { name: view }).click();
    await page.getByLabel("Message").filter({ visible: true }).fill(text);
    await page.keyboard.press("Enter");
  };
  await see(page.getByRole("article", { name: "fake" }), "ready");

  await sayIn("Console", "Freshen it");
  await button(page, "Allow").click();
  await see(page.locator(".markdown strong"), "done");
  await button(page, "Diff").click();
  await see(page.locator(".diff"), "+fresh");
  await button(page, "Undo").click();
  await button(page, "Redo").waitFor();
  expect(content()).toMatch(/^one/);

  await sayIn("Tasks", "Freshen it overnight");
  await button(page, "Apply").click();
  await see(page, "applied");
  expect(content()).toBe("fresh\n");
});
