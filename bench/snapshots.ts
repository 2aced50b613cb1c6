// What it costs to know exactly which files a turn changed, in a large repository.
import { execSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { fakeAdapter } from "@stitchwork/core/testing";

import { createGateway } from "./doors.ts";
import { compare, type Table, tableOf, time } from "./figure.ts";

const FOLDERS = 1000;
const FILES_IN_EACH = 100;

export async function measure(): Promise<Table> {
  const [large, empty] = [repository(FOLDERS), repository(0)];
  // Git rereads every file that is as new as its index.
  await sleep(1100);
  const status = (): unknown => execSync("git status --porcelain", { cwd: large });
  status();

  const agent = fakeAdapter({
    async script({ text, options, requestPermission }) {
      const kind = text === "read" ? "read" : "execute";
      await requestPermission({ kind, name: kind, title: text });
      if (kind === "execute") writeFileSync(join(options.cwd, "0/0.txt"), `${Math.random()}`);
      return "Done";
    },
  });
  await using gateway = createGateway({
    adapters: [{ ...agent, capabilities: { ...agent.capabilities, asksFirst: true } }],
  });
  const run = (cwd: string, prompt: string) => () =>
    time(async () => {
      const { changedFiles } = await gateway.run({ cwd, prompt, permissions: "approve-all" });
      if (changedFiles.length !== (prompt === "read" ? 0 : 1)) {
        throw new Error(`It claims ${changedFiles.length} files.`);
      }
    });
  const { git, write } = await compare(
    { git: () => time(status), write: run(large, "write") },
    { rounds: 9 },
  );
  // Apart from those, since whatever follows a look at so many files finds the caches cold.
  const { read, none } = await compare(
    { read: run(large, "read"), none: run(empty, "read") },
    { rounds: 25 },
  );
  return tableOf([
    {
      name: "A run that changes one of 100,000 files",
      value: write,
      unit: "ms",
      baseline: { name: "`git status`", value: git },
      target: "at most 3x",
      met: write <= 3 * git,
    },
    {
      name: "A run that only reads there",
      value: read,
      unit: "ms",
      baseline: { name: "an empty repository", value: none },
      target: "at most 1 ms more",
      met: read <= none + 1,
    },
  ]);
}

/** A new repository with 100 files in each folder. */
export function repository(folders: number): string {
  const cwd = mkdtempSync(join(tmpdir(), "repository-"));
  for (let folder = 0; folder < folders; folder++) {
    mkdirSync(join(cwd, `${folder}`));
    for (let file = 0; file < FILES_IN_EACH; file++) {
      writeFileSync(join(cwd, `${folder}/${file}.txt`), `${file}\n`);
    }
  }
  const author = "-c user.name=Bench -c user.email=bench@example.com";
  execSync(`git init -q && git add -A && git ${author} commit -qm Start --allow-empty`, { cwd });
  return cwd;
}
