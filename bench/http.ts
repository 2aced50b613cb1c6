// The HTTP door and the lab's page, over a scripted agent.
import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { type FakeAdapter, fakeAdapter, type FakeTurn } from "@stitchwork/core/testing";
import type { Browser } from "playwright-core";

import { launchBrowser } from "../e2e/support/browser.ts";
import { Rig } from "../packages/server/fixtures/rig.ts";
import { type Figure, median, type Table, tableOf, under } from "./figure.ts";
import { addAttempts } from "./history.ts";
import { idleCpuPercent, printed, stop } from "./peer.ts";
import { STITCHWORK, User } from "./user.ts";

const READERS = 100;
const WARM_UP_EVENTS = 50;
const TIMED_EVENTS = 200;

// Timed inside the page, since Playwright's own waits poll too seldom.
const TIME_OF_LAST_ANSWER = `new Promise(function look(resolve) {
  const isDrawn = document.querySelector(".log")?.textContent.includes("End of turn 100.");
  requestAnimationFrame(() => (isDrawn ? resolve(performance.now()) : look(resolve)));
})`;

const TIME_TO_OPEN_DIFF = `new Promise((resolve) => {
  const start = performance.now();
  [...document.querySelectorAll("button")].find((it) => it.textContent === "Diff").click();
  (function look() {
    const isDrawn = document.querySelector(".diff")?.textContent.includes("new line 3333");
    requestAnimationFrame(() => (isDrawn ? resolve(performance.now() - start) : look()));
  })();
})`;

export async function measure(): Promise<Table> {
  const figures = [await withRig(fakeAdapter(), pageSize), await fanOut()];
  const browser = await launchBrowser();
  try {
    figures.push(await openLongSession(browser), await openLongDiff(browser));
    figures.push(await User.with([], (user) => idleCost(user, browser)));
  } finally {
    await browser.close();
  }
  return tableOf(figures);
}

async function withRig(agent: FakeAdapter, use: (rig: Rig) => Promise<Figure>): Promise<Figure> {
  const rig = await new Rig({ adapters: [agent], http: { token: false } }).listen();
  return use(rig).finally(() => rig.close());
}

async function pageSize(rig: Rig): Promise<Figure> {
  const value = gzipSync(await (await rig.fetch("GET /")).text()).length / 1000;
  return under(100, "The lab's page, gzipped", value, "KB");
}

/** From the agent's event to its arrival. The readers share this process, so their cost is in it. */
function fanOut(): Promise<Figure> {
  const running = Promise.withResolvers<FakeTurn>();
  const agent = fakeAdapter({
    script(turn) {
      running.resolve(turn);
      return turn.stopped;
    },
  });
  return withRig(agent, async (rig) => {
    const session = await rig.gateway.sessions.create();
    session.send("talk");
    const turn = await running.promise;
    const connect = (): Promise<IncomingMessage> =>
      new Promise((resolve) => request(`${rig.url}/sessions/${session.id}/events`, resolve).end());

    let onArrival = (): void => {};
    for (const reader of await Promise.all(Array.from({ length: READERS }, connect))) {
      reader.on("error", () => {});
      reader.on("data", (chunk: Buffer) => chunk.includes("text_delta") && onArrival());
    }
    const delays: number[] = [];
    for (let sent = 0; sent < WARM_UP_EVENTS + TIMED_EVENTS; sent++) {
      await new Promise<void>((resolve) => {
        const sentAt = performance.now();
        onArrival = () => {
          if (delays.push(performance.now() - sentAt) % READERS === 0) resolve();
        };
        turn.emit({ type: "text", text: "word " });
      });
    }
    const timed = delays.slice(WARM_UP_EVENTS * READERS).sort((a, b) => a - b);
    const p99 = timed[Math.floor(timed.length * 0.99)] ?? NaN;
    return under(20, `An event to ${READERS} SSE readers, p99`, p99);
  });
}

/** From the start of navigation until the last answer is drawn. */
function openLongSession(browser: Browser): Promise<Figure> {
  const agent = fakeAdapter({
    script(turn) {
      const { text } = turn;
      for (let call = 0; call < 5; call++) {
        const action = { kind: "read", name: "read", title: `Read ${call}.ts` } as const;
        turn.emit({ type: "tool", id: String(call), status: "completed", ...action, output: text });
      }
      for (let word = 0; word < 90; word++) turn.emit({ type: "text", text: "some **words** " });
      return `End of ${text}.`;
    },
  });
  return withRig(agent, async (rig) => {
    const session = await rig.gateway.sessions.create();
    for (let turn = 1; turn <= 100; turn++) await session.send(`turn ${turn}`).result;
    const page = await browser.newPage();
    const times: number[] = [];
    while (times.length < 5) {
      await page.goto("about:blank");
      await page.goto(`${rig.url}/#/console/${session.id}`);
      times.push(await page.evaluate<number>(TIME_OF_LAST_ANSWER));
    }
    await page.close();
    return under(1000, "The lab opens a session of 10,000 events", median(times));
  });
}

/** From the click until the last line is drawn. Every other line has changed, which is the worst case. */
async function openLongDiff(browser: Browser): Promise<Figure> {
  const cwd = mkdtempSync(join(tmpdir(), "project-"));
  const write = (word: string): void => {
    const lines = Array.from({ length: 3334 }, (_, at) => `${at % 2 ? word : "same"} line ${at}\n`);
    writeFileSync(join(cwd, "long.txt"), lines.join(""));
  };
  write("old");
  execFileSync("git", ["init", "-q"], { cwd });
  const agent = fakeAdapter({
    async script({ requestPermission }) {
      await requestPermission({ kind: "edit", name: "edit", title: "Edit", paths: ["long.txt"] });
      write("new");
      return "Done.";
    },
  });
  const env = { HOME: tmpdir(), PATH: process.env.PATH };
  const rig = await new Rig({ adapters: [agent], cwd, env, http: { token: false } }).listen();
  const page = await browser.newPage();
  try {
    const session = await rig.gateway.sessions.create({ permissions: "approve-edits" });
    await session.send("Edit").result;
    const times: number[] = [];
    while (times.length < 5) {
      await page.goto("about:blank");
      await page.goto(`${rig.url}/#/console/${session.id}`);
      await page.getByRole("button", { name: "Diff" }).waitFor();
      times.push(await page.evaluate<number>(TIME_TO_OPEN_DIFF));
    }
    return under(500, "The lab opens a diff of 5,000 lines", median(times));
  } finally {
    await page.close();
    await rig.close();
  }
}

/** `stitchwork lab` and its hub together, while a tab watches and nothing happens. */
async function idleCost(user: User, browser: Browser): Promise<Figure> {
  await addAttempts(user, 1000);
  const lab = user.start([...STITCHWORK, "lab", "--port", "0"]);
  const page = await browser.newPage();
  try {
    await page.goto(await printed(lab, /(http:\S+)/));
    await page.getByRole("meter").or(page.getByRole("table")).first().waitFor();
    const percent = await idleCpuPercent(user.sandbox.pids(() => true));
    return under(1, "An idle lab, with its hub and an open tab", percent, "% CPU");
  } finally {
    await page.close();
    await stop(lab);
  }
}
