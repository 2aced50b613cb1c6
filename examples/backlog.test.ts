import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { createGateway, memoryStore } from "stitchwork";
import { createTaskQueue } from "stitchwork/tasks";
import { fakeAdapter } from "stitchwork/testing";
import { expect, onTestFinished, test } from "vitest";

import { workThrough } from "./backlog.ts";

test("what passes is applied, and the rest is left", { timeout: 60_000 }, async () => {
  const home = mkdtempSync(join(tmpdir(), "backlog-"));
  const [cwd, env] = [join(home, "shop"), { HOME: home, PATH: process.env.PATH }];
  execFileSync("git", ["init", "-q", cwd], { env });
  const agent = fakeAdapter({
    script: ({ text, options }) => {
      writeFileSync(join(options.cwd, /Write (\S+)/.exec(text)[1]), text);
      return "Done.";
    },
  });
  const gateway = createGateway({ adapters: [agent], ledger: memoryStore(), cwd, env });
  const queue = createTaskQueue(gateway, { permissions: "approve-all", retries: 0 });
  onTestFinished(async () => {
    await queue.close();
    await gateway.close();
    rmSync(home, { recursive: true });
  });

  const titles = ["Write cart.js", "Write cart.js again", "Write bug.js", "Write cart.test.js"];
  const backlog = titles.map((title) => `- [ ] ${title}`).join("\n");
  expect(await workThrough(queue, backlog, "test ! -f bug.js")).toMatchObject([
    { title: "Write cart.js again", reason: expect.stringContaining("conflicts") },
    { title: "Write bug.js", state: "failed" },
    { title: "Write cart.test.js", state: "done" },
  ]);
  expect(readdirSync(cwd)).toEqual([".git", "cart.js"]);
});
