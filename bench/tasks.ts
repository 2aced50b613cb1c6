// Adding, preparing, listing and applying tasks.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { createGateway } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { createTaskQueue, type Task } from "@stitchwork/tasks";

import { AGENTS, DIALECTS } from "../e2e/support/fleet.ts";
import { compare, type Figure, type Table, tableOf, time, under } from "./figure.ts";
import { NODE, STITCHWORK, User } from "./user.ts";

const ROUNDS = 7;

export async function measure(): Promise<Table> {
  return tableOf([
    ...(await adding(200)),
    ...(await adding(20_000)),
    await preparing(),
    await listing(),
  ]);
}

/** With all four CLIs installed, and uncommitted work. */
function adding(files: number): Promise<Figure[]> {
  const dialects = AGENTS.map((id) => DIALECTS[id]());
  return User.with(dialects, async (user) => {
    makeRepository(user, files);
    const sample = async (): Promise<number> => {
      let answer = "";
      const ms = await time(
        async () =>
          (answer = await user.exec([...STITCHWORK, "task", "add", "--json", "Fix the test"])),
      );
      const [task] = (JSON.parse(answer) as { tasks: Task[] }).tasks;
      await user.exec([...STITCHWORK, "task", "drop", task?.id ?? ""]);
      return ms;
    };
    const { cold, warm } = await compare(
      { cold: () => user.untilQuiet().then(sample), warm: sample },
      { rounds: ROUNDS },
    );
    const size = `${files.toLocaleString("en")} files`;
    return [
      under(400, `\`task add\` with no hub, ${size}`, cold),
      under(400, `\`task add\` with a hub, ${size}`, warm),
    ];
  });
}

/** From the answer of `add` to the agent's start. */
function preparing(): Promise<Figure> {
  return User.with([], async (user) => {
    makeRepository(user, 200);
    fill(join(user.cwd, "node_modules"), 30_000);
    let readyAt = 0;
    const adapters = [fakeAdapter({ onOpen: () => void (readyAt = performance.now()) })];
    await using gateway = createGateway({
      adapters,
      cwd: user.cwd,
      env: { ...user.env, PATH: process.env.PATH },
    });
    await using queue = createTaskQueue(gateway, { permissions: "approve-edits" });
    const copy = join(user.home, "copy");
    const { ours, bare } = await compare(
      {
        async ours() {
          execFileSync("sync");
          await queue.add({ prompt: "Go" });
          const addedAt = performance.now();
          await queue.idle();
          return readyAt - addedAt;
        },
        async bare() {
          execFileSync("sync");
          const ms = await time(() =>
            execFileSync("cp", ["-a", join(user.cwd, "node_modules"), copy]),
          );
          rmSync(copy, { recursive: true });
          return ms;
        },
      },
      { rounds: ROUNDS },
    );
    const baseline = { name: "`cp -a`", value: bare };
    return {
      name: "A worktree with 30,000 dependency files",
      value: ours,
      unit: "ms",
      baseline,
      target: "at most 1.2x",
      met: ours <= 1.2 * bare,
    };
  });
}

function listing(): Promise<Figure> {
  return User.with([], async (user) => {
    makeRepository(user, 200);
    const adapters = [fakeAdapter({ script: ({ stopped }) => stopped })];
    await using gateway = createGateway({
      adapters,
      cwd: user.cwd,
      env: { ...user.env, PATH: process.env.PATH },
    });
    await using queue = createTaskQueue(gateway, { permissions: "approve-edits" });
    await queue.add({
      prompt: Array.from(
        { length: 1000 },
        (_, index) => `Fix the test of part ${index}, which fails at midnight`,
      ),
    });
    await queue.wait([], { timeoutMs: 1000 });
    const { ours, node } = await compare(
      {
        ours: () => time(() => user.exec([...STITCHWORK, "task", "list"])),
        node: () => time(() => user.exec([NODE, "-e", "0"])),
      },
      { rounds: 2 * ROUNDS },
    );
    return {
      ...under(200, "`task list` with 1,000 tasks", ours),
      baseline: { name: "`node -e 0`", value: node },
    };
  });
}

function makeRepository({ cwd }: User, files: number): void {
  fill(join(cwd, "src"), files);
  const git = (...args: string[]): unknown =>
    execFileSync(
      "git",
      ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0", ...args],
      { cwd },
    );
  git("init", "-q");
  git("add", "-A");
  git("commit", "-qm", "Start");
  writeFileSync(join(cwd, "draft.txt"), "Uncommitted.\n");
}

function fill(folder: string, files: number): void {
  for (let index = 0; index < files; index++) {
    const below = join(folder, `package-${Math.floor(index / 40)}`, `part-${index % 4}`);
    mkdirSync(below, { recursive: true });
    writeFileSync(
      join(below, `${index}.js`),
      `export const value = ${index};\n`.repeat(1 + (index % 150)),
    );
  }
}
