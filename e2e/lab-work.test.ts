// Tasks, history and the page's promises, in a real browser over scripted agents.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

import { asks } from "../packages/core/fixtures/gateway.ts";
import { PNG, TOKEN } from "../packages/server/fixtures/rig.ts";
import { start } from "../packages/server/fixtures/start.ts";
import { obeys, Project } from "../packages/tasks/fixtures/project.ts";
import { launchBrowser } from "./support/browser.ts";
import { button, expectAccessible, openTab, see } from "./support/lab-page.ts";

let browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

const PATIENCE = { timeout: 20_000 };
const open = (rig, options?) => openTab(browser, `${rig.url}/?token=${TOKEN}`, options);
const go = (page, name) => page.getByRole("link", { name }).first().click();
const box = (page) => page.getByLabel("Message").filter({ visible: true });
const command = (title) => ({ kind: "execute", name: "shell", title });

async function say(page, text) {
  await box(page).fill(text);
  await page.keyboard.press("Enter");
}

async function inProject(options) {
  const { root: cwd, env } = new Project();
  const rig = await start({ cwd, env, http: { cwd }, ...options });
  return { rig, cwd, page: await open(rig, { expectedErrors: /409/ }) };
}

test("a task is added, compared, applied, undone, answered and dropped", async () => {
  const writes = (id, script) =>
    fakeAdapter({ id, script: (turn) => obeys({ ...turn, text: `$ ${script}` }) });
  const adapters = [writes("long", "seq 5000 > b"), writes("short", "echo '<b>one</b>' >> b")];
  const { page, cwd } = await inProject({ adapters, tasks: { permissions: "approve-edits" } });
  await go(page, "Tasks");
  await page.getByLabel("Done when this passes").fill("test -f b && echo all-good");
  await page.getByLabel("Best of").selectOption("2");
  await say(page, "Make b");

  const [best, other] = [0, 1].map((at) => page.getByRole("region", { name: /^Task / }).nth(at));
  await see(best, "its change is smaller");
  await see(best, "+<b>one</b>");
  await see(other, "+5000");
  await best.getByText("check", { exact: true }).click();
  await see(best.locator(".long-text"), "all-good");
  await best
    .locator("details", { hasText: "Transcript" })
    .evaluate((details) => (details.open = true));
  await see(best.locator(".prompt"), "Make b");
  await expectAccessible(page);

  await button(best, "Apply").click();
  await see(best, "applied");
  await button(other, "Apply").click();
  await see(page.getByRole("alert"), "conflicts with later changes");
  await button(best, "Undo").click();
  await button(best, "Apply").waitFor();
  expect(existsSync(join(cwd, "b"))).toBe(false);

  page.once("dialog", (dialog) => dialog.accept());
  await button(other, "Drop").click();
  await see(page, "What can wait");
  await expect.poll(() => page.getByRole("link", { name: "Make b" }).count(), PATIENCE).toBe(1);
  await go(page, "Make b");
  await say(page, "Once more");
  await see(page, /one<\/b>\n\+<b>one/);
});

test("a turn has its diff and Undo, and a run from elsewhere is continued", async () => {
  const agent = fakeAdapter({
    async script({ requestPermission, options }) {
      await requestPermission({ kind: "edit", name: "edit", title: "Edit", paths: ["b"] });
      writeFileSync(join(options.cwd, "b"), "fresh\n");
      return "Done.";
    },
  });
  const { rig, page, cwd } = await inProject({
    adapters: [agent],
    defaultPermissions: "approve-edits",
  });
  await rig.gateway.run({ prompt: "Feed the aardvark" });
  await rig.gateway.history.undo();
  await go(page, "Console");
  await go(page, "Feed the aardvark");
  await see(page, "This continues");
  await say(page, "Again");
  await button(page, "Diff").last().click();
  await see(page.locator(".diff"), "+fresh");
  expect(agent.turns[1].text).toContain("aardvark");
  await button(page, "Undo").last().click();
  await button(page, "Redo").waitFor();
  expect(existsSync(join(cwd, "b"))).toBe(false);
});

test("a card says that an agent is logged out, billed or holds a reserve", async () => {
  const windows = [{ name: "weekly", usedFraction: 0.5, resetsAt: Date.now() + 3_600_000 }];
  const adapters = [
    fakeAdapter({ id: "out", loggedIn: false, help: { login: "out login" } }),
    fakeAdapter({ id: "key", billing: "api" }),
    fakeAdapter({ id: "plan", readQuota: async () => ({ windows }) }),
  ];
  const page = await open(await start({ adapters, agents: { plan: { reserve: 0.2 } } }));
  const card = (name) => page.getByRole("article", { name });
  await see(card("out"), "not logged in");
  await see(card("out"), "Run out login");
  await see(card("key"), "Billed per token.");
  await see(card("key"), "Left out of Auto");
  await see(card("plan"), "20% is kept for you");
});

test("a draft outlives another view, and a send whose answer was cut runs once", async () => {
  const agent = fakeAdapter();
  const rig = await start({ adapters: [agent] });
  const page = await open(rig, { expectedErrors: /net::/ });
  await go(page, "Console");
  await say(page, "First");
  await page.getByRole("log").waitFor();
  await box(page).fill("Second");
  await go(page, "New");
  await see(page, "What needs doing?");
  await go(page, "First");
  await expect.poll(() => box(page).inputValue()).toBe("Second");

  await page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Send").click();
  await see(page, "did not answer");
  await button(page, "Send").click();
  await expect.poll(() => box(page).inputValue(), PATIENCE).toBe("");
  expect(rig.gateway.sessions.get(rig.gateway.sessions.list()[0].id).turns()).toHaveLength(2);
});

test("a command shows that it waits or has failed, and a double click allows only what was read", async () => {
  const agent = fakeAdapter({
    async script({ emit, requestPermission }) {
      emit({ type: "tool", id: "1", status: "running", ...command("make one") });
      await requestPermission(command("make one"));
      emit({ type: "tool", id: "1", status: "completed", exitCode: 3, ...command("make one") });
      await requestPermission(command("make two"));
    },
  });
  const rig = await start({ adapters: [agent] });
  const page = await open(rig);
  await go(page, "Console");
  await say(page, "Go");
  await see(page.locator(".tool"), "waiting for you");
  expect(await page.title()).toMatch(/^\(1\) Waiting/);
  await button(page, "Allow").click();
  await see(page.locator(".tool"), "exit 3");
  await see(page, "make two");
  await button(page, "Allow").dispatchEvent("click", { detail: 2 });

  rig.gateway.sessions.get(rig.gateway.sessions.list()[0].id).send("Later");
  await button(page, "Withdraw").click();
  await see(page, "withdrawn");
  expect(rig.gateway.sessions.permissions()).toMatchObject([{ title: "make two" }]);
});

test("a session whose agent is spent goes on with another, and Delete leaves not even its name", async () => {
  const spent = fakeAdapter({
    id: "spent",
    script: { failure: { kind: "quota", message: "Spent." } },
  });
  const other = fakeAdapter({ id: "other", script: "| a |\n|---|\n| &copy;<br>&#65; |" });
  const rig = await start({ adapters: [spent, other] });
  const page = await open(rig);
  await go(page, "Console");
  await page.getByLabel("Folder").fill("~");
  await page.getByLabel("Agent").filter({ visible: true }).selectOption("spent");
  await say(page, "Feed the aardvark");
  await button(page, "Continue on another agent").click();
  await see(page.locator("td"), "©");
  expect([await page.locator(".markdown td").innerText(), other.turns[0].text]).toEqual([
    "©\nA",
    expect.stringContaining("aardvark"),
  ]);

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete").click();
  await see(page, "What needs doing?");
  expect(rig.gateway.sessions.list()).toHaveLength(1);
});

test("ten windows on one session all hear it, and any can send", async () => {
  const rig = await start();
  const session = await rig.gateway.sessions.create({ agent: "fake" });
  const context = await browser.newContext({ viewport: { width: 320, height: 720 } });
  onTestFinished(() => context.close());
  const pages = [];
  while (pages.length < 10) {
    const page = await context.newPage();
    await page.goto(`${rig.url}/?token=${TOKEN}#/console/${session.id}`);
    await page.getByRole("log").waitFor();
    pages.push(page);
  }
  await say(pages[9], "Hello all");
  for (const page of pages) await see(page.locator(".markdown"), "Hello all");
  expect((await pages[0].getByRole("log").boundingBox()).height).toBeGreaterThan(360);
  for (const view of ["Console", "Table"]) {
    await go(pages[0], view);
    expect(await pages[0].evaluate("document.documentElement.scrollWidth"), view).toBe(320);
  }
});

test("a grant says what it covers, is listed, and can be taken back", async () => {
  const edit = { kind: "edit", name: "edit", title: "Edit a.txt", paths: ["a.txt"] };
  const { page } = await inProject({ adapters: [fakeAdapter({ script: asks(edit) })] });
  await go(page, "Console");
  await say(page, "Go");
  await see(page, "Always covers edit on any ordinary file of the project");
  await button(page, "Always allow").click();
  await page.getByText("Always allowed (1)").click();
  await see(page.locator(".grants"), "Covers edit on any ordinary file");
  await expectAccessible(page);
  await button(page, "Take back").click();
  await page.locator(".grants").waitFor({ state: "detached" });
  await say(page, "Again");
  await button(page, "Allow").waitFor();
});

test("a question shows its options' descriptions, calls from above, and keeps its answer", async () => {
  const ready = Promise.withResolvers();
  const question = { question: "Which?", options: ["A", "B"], descriptions: ["Quick", "Safe"] };
  const agent = fakeAdapter({
    async script({ emit, askUser }) {
      emit({ type: "text", text: "A line.\n\n".repeat(80) });
      await ready.promise;
      await askUser([question]);
    },
  });
  const page = await open(await start({ adapters: [agent] }));
  await go(page, "Console");
  await say(page, "Go");
  await see(page, "A line.");
  await page.getByRole("log").evaluate((log) => {
    log.scrollTo(0, 0);
    log.dispatchEvent(new Event("scroll"));
  });
  ready.resolve();
  await button(page, "A request is waiting for you").click();
  await page.getByLabel("B Safe").check();
  await button(page, "Answer").click();
  await see(page.locator(".prompt", { hasText: "in answer to: Which?" }), /^B$/);
});

test("an image that was sent is shown, and a banner goes with the view that caused it", async () => {
  const rig = await start();
  const page = await open(rig, { expectedErrors: /400/ });
  await go(page, "Console");
  await page.getByLabel("Folder").fill("/no/such/folder");
  await say(page, "Go");
  await see(page.getByRole("alert"), "There is no folder");

  const session = await rig.gateway.sessions.create({ name: "Pixel" });
  const image = { type: "image", mediaType: "image/png", data: PNG };
  session.send({ prompt: "Look", attachments: [image] });
  await go(page, "Pixel");
  const shown = page.locator(".prompt img");
  await expect.poll(() => shown.evaluate((img) => img.naturalWidth), PATIENCE).toBeGreaterThan(0);
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("an agent that its own reading calls spent says when it is back", async () => {
  const windows = [{ name: "weekly", usedFraction: 1, resetsAt: Date.now() + 3_600_000 }];
  const adapters = [fakeAdapter({ id: "plan", readQuota: async () => ({ windows }) })];
  const card = (await open(await start({ adapters }))).getByRole("article", { name: "plan" });
  await see(card, /back in (59m|1h)/i);
  await button(card, "Clear the hold on plan").click();
  await see(card, "ready");
});

test("the page for a missing token names the command that gives one", async () => {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  await page.goto((await start()).url);
  await see(page, /Stitchwork.*stitchwork lab/s);
});
