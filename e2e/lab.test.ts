// The page in a real browser, over scripted agents.
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { afterAll, beforeAll, expect, test, vi } from "vitest";

import { PNG, TOKEN } from "../packages/server/fixtures/rig.ts";
import { start } from "../packages/server/fixtures/start.ts";
import { launchBrowser } from "./support/browser.ts";
import { button, expectAccessible, openTab, see } from "./support/lab-page.ts";

let browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });
const open = (rig, options?) => openTab(browser, `${rig.url}/?token=${TOKEN}`, options);
const SPENT = { failure: { kind: "quota", message: "Spent." } };
const MAKE = { kind: "execute", name: "shell", title: "make all" };

async function say(page, text) {
  await page.getByRole("link", { name: "Console" }).click();
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

test("the table shows gauges, holds, dimmed cards, use and attempts, under a prefix", async () => {
  const resetsAt = Date.now() + 7_230_000;
  const windows = Object.entries({ plenty: 0.7, low: 0.71, last: 0.91 }).map(
    ([name, usedFraction]) => ({ name, usedFraction, resetsAt }),
  );
  const records = [{ id: "1", conversation: "by hand", at: Date.now(), tokens: 7000 }];
  const adapters = [
    fakeAdapter({ id: "spent", script: SPENT }),
    fakeAdapter({
      id: "fresh",
      readQuota: async () => ({ windows }),
      async *readUsage() {
        yield { source: "file", position: 1, records };
      },
    }),
    fakeAdapter({ id: "absent", isInstalled: () => false }),
    fakeAdapter({ id: "off" }),
  ];
  const rig = await start({ prefix: "/tools/lab", adapters, agents: { off: { enabled: false } } });
  const page = await open(rig);
  expect(page.url()).toBe(`${rig.url}/`);
  const card = (name) => page.getByRole("article", { name });

  await see(card("fresh"), "vendor, just now");
  await see(card("fresh"), /resets in (2h|1h 59m)/);
  const tones = await card("fresh")
    .locator(".gauge")
    .evaluateAll((gauges) => gauges.map((it) => it.className));
  expect(tones).toEqual(["gauge bad", "gauge warn", "gauge good"]);
  await see(card("spent"), "unknown");
  await see(page.locator(".dimmed"), "not installed");
  await see(page.locator(".dimmed"), "agents.off.enabled");

  await rig.gateway.run({ prompt: "hello", prefer: ["spent"] });
  await see(card("spent"), "Stitches healing");
  await see(page.getByRole("row", { name: /fresh.*failover.*~\d/ }), "done");
  await page
    .getByRole("img", { name: /[1-9]\d* tokens through the gateway, 7K outside/ })
    .waitFor();
  const countdown = await card("spent").getByRole("timer").textContent();
  await eventually(async () =>
    expect(await card("spent").getByRole("timer").textContent()).not.toBe(countdown),
  );
  await expectAccessible(page);

  await button(page, "Clear the hold on spent").click();
  await see(card("spent"), "ready");
});

test("a launch runs, outlives a reload, and is stopped by Cancel in any tab", async () => {
  const agent = fakeAdapter({ script: "All **clear**." });
  const rig = await start({ adapters: [agent] });
  const page = await open(rig);
  await page.getByLabel("Input").fill("my change");
  await button(page, "Run").click();
  await see(page, "Done by fake");
  await see(page.locator("strong"), "clear");
  expect(agent.turns[0].text).toContain("my change");

  agent.script = ({ stopped }) => stopped;
  await button(page, "Run").click();
  await see(page, "Running on fake");
  await button(page, "Cancel").click();
  await see(page, "Cancelled.");

  await button(page, "Run").click();
  await see(page, "Running on fake");
  await page.reload();
  await see(page, "Running on fake");
  expect(agent.turns[2].signal.aborted).toBe(false);
  await button(await open(rig, { expectedErrors: /net::/ }), "Cancel").click();
  await see(page, "Cancelled.");
});

test("a chat: a new folder, a pasted image, streaming, a diff, steering, interrupt and delete", async () => {
  const agent = fakeAdapter({
    script({ emit, stopped }) {
      const edit = { kind: "edit", name: "edit", title: "Edit a.ts", diff: "-old\n+new" };
      emit({ type: "tool", id: "1", status: "completed", ...edit });
      emit({ type: "text", text: "## Plan\n\n- first `step`\n\n| a |\n|---|\n| b &amp; c |" });
      return stopped;
    },
  });
  const rig = await start({ adapters: [fakeAdapter({ id: "other" }), agent] });
  mkdirSync(join(rig.cwd, "apps"));
  const page = await open(rig);
  await page.getByRole("link", { name: "Console" }).click();
  await button(page, "Browse").click();
  await button(page, "apps/").click();
  await button(page, "apps/").waitFor({ state: "detached" });
  await page.getByLabel("New folder").fill("shop");
  await button(page, "Create").click();
  await eventually(async () =>
    expect(await page.getByLabel(/^Folder/).inputValue()).toMatch(/shop$/),
  );
  await page.getByRole("combobox", { name: "Agent" }).selectOption("fake");
  await page.getByLabel("Message").evaluate((box, data) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(
      new File([Uint8Array.fromBase64(data)], "shot.png", { type: "image/png" }),
    );
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, PNG);
  await button(page, "Remove shot.png").waitFor();
  await expectAccessible(page);
  await say(page, "Tidy up");

  await page.getByRole("heading", { name: "Plan" }).waitFor();
  await page.getByRole("cell", { name: "b & c" }).waitFor();
  await see(page.locator(".added"), "+new");
  expect(agent.turns[0]).toMatchObject({
    attachments: [{ data: PNG }],
    options: { cwd: join(rig.cwd, "apps", "shop") },
  });
  await expectAccessible(page);

  await page.getByLabel("Message").fill("and the tests");
  await button(page, "Send").click();
  await see(page, "steered");
  await button(page, "Interrupt").click();
  await see(page, "The turn was interrupted.");

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete").click();
  await see(page, "None yet.");
});

test("by keyboard on a phone: a failover, a permission and a question", async () => {
  const spent = fakeAdapter({ id: "spent", script: SPENT });
  const script = async ({ requestPermission, askUser }) => {
    const { allowed } = await requestPermission(MAKE);
    const answers = await askUser([{ question: "Which colour?", options: ["red", "blue"] }]);
    return `Allowed ${allowed}, in ${answers}. ${"long".repeat(100)}`;
  };
  const rig = await start({ adapters: [spent, fakeAdapter({ script })] });
  const page = await open(rig, { viewport: { width: 340, height: 700 } });
  const overflows = () => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  const tabTo = async (target, key) => {
    await target.waitFor();
    for (
      let presses = 0;
      !(await target.evaluate((it) => it === document.activeElement));
      presses++
    ) {
      expect(presses).toBeLessThan(30);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press(key);
  };

  await tabTo(page.getByRole("link", { name: "Console" }), "Enter");
  await tabTo(page.getByLabel("Message"), "B");
  await page.keyboard.press("Enter");
  await see(page, "spent: out of quota. fake takes over.");
  await see(page, "make all");
  await expectAccessible(page);
  await tabTo(button(page, "Allow"), "Enter");
  await tabTo(page.getByLabel("red"), "ArrowDown");
  await tabTo(button(page, "Answer"), "Enter");
  await see(page, "Allowed true, in blue.");
  expect(await overflows()).toBe(false);
  await tabTo(page.getByRole("link", { name: "Table" }), "Enter");
  await see(page, "failover");
  expect(await overflows()).toBe(false);
});

test("the request of a run, which has no conversation, is answered on the table", async () => {
  const script = async ({ requestPermission }) => String((await requestPermission(MAKE)).allowed);
  const rig = await start({ adapters: [fakeAdapter({ script })] });
  const page = await open(rig);
  const run = rig.gateway.run({ prompt: "build", interactive: true });
  await button(page, "Deny").click();
  expect(await run).toMatchObject({ output: "false", denied: [{ by: "caller" }] });
});

test("markup, script links and remote images in an agent's output stay inert", async () => {
  const agent = fakeAdapter();
  const rig = await start({ adapters: [agent] });
  const markup = `<script>window.ran = 1</script><img src="${rig.url}/pixel" onerror="window.ran = 1">`;
  agent.script = ({ emit }) => {
    emit({
      type: "tool",
      id: "1",
      status: "completed",
      ...MAKE,
      title: markup,
      diff: markup,
      output: markup,
    });
    return `${markup}\n\n[one](javascript:window.ran=1) [two](JaVaScRiPt&colon;alert(1)) <javascript:alert(1)> ![pic](${rig.url}/pixel) [docs](${rig.url}/docs) The end.`;
  };
  const page = await open(rig);
  const requested = [];
  page.on("request", (request) => requested.push(request.url()));
  await say(page, markup);

  const log = page.getByRole("log");
  await see(log, "The end.");
  await see(log.locator(".markdown"), markup);
  expect(await page.locator("main :is(script, img)").count()).toBe(0);
  const links = await log.locator("a").evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toEqual([`${rig.url}/pixel`, `${rig.url}/docs`]);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(requested.filter((url) => !url.startsWith(`${rig.url}/api/`))).toEqual([]);
});

test("the page says when the server is gone, keeps the draft, and catches up once", async () => {
  const rig = await start();
  const page = await open(rig, { expectedErrors: /net::ERR_/ });
  await say(page, "before");
  await see(page.locator(".markdown"), "before");

  await rig.stop();
  await see(page.getByRole("alert"), "The server is not answering");
  await page.getByLabel("Message").fill("my draft");
  await page.keyboard.press("Enter");
  await see(page, "The server did not answer");
  await expectAccessible(page);
  await rig.gateway.sessions.get(rig.gateway.sessions.list()[0].id).send("meanwhile").result;

  await rig.listen();
  await see(page.locator(".markdown"), "meanwhile");
  expect(await page.getByText("The server is not answering").count()).toBe(0);
  await button(page, "Send").click();
  await see(page.locator(".markdown"), "my draft");
  expect(await page.locator(".markdown").allTextContents()).toEqual([
    "before",
    "meanwhile",
    "my draft",
  ]);
});

test("read-only shows a session and its request, and no control", async () => {
  const script = async ({ requestPermission }) => String((await requestPermission(MAKE)).allowed);
  const spent = fakeAdapter({ id: "spent", script: SPENT });
  const rig = await start({ adapters: [spent, fakeAdapter({ script })], http: { readOnly: true } });
  (await rig.gateway.sessions.create({ interactive: true })).send("build");
  const page = await open(rig);
  const controls = () => page.locator("button, textarea, input").count();

  await see(page, "Stitches healing");
  expect(await controls()).toBe(0);
  await page.getByRole("link", { name: "Review" }).click();
  await see(page, "asks to run a command");
  expect(await controls()).toBe(0);
});
