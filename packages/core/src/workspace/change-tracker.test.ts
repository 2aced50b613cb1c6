import { execSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { sqliteJournal } from "../journal/sqlite-journal.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const COMMIT =
  "git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start";
const REPOSITORY = `git init -q && echo a > a && echo b > b && echo 'out/' > .gitignore && ${COMMIT}`;

/** A project that a script sets up, and an agent that runs each prompt there as a command. */
function project(setUp, { folder = ".", ...options } = {}) {
  const [root, HOME] = [tempFolder(), tempFolder()];
  const env = { HOME, PATH: process.env.PATH };
  const sh = (script) => execSync(script, { cwd: root, env, encoding: "utf8", stdio: "pipe" });
  sh(setUp);
  const agent = fakeAdapter({
    async script({ text, requestPermission }) {
      await requestPermission({ kind: "execute", name: "shell", title: text });
      return sh(text) || "Done";
    },
  });
  const gateway = testGateway({ adapters: [agent], cwd: join(root, folder), env, ...options });
  const run = (prompt) => gateway.run({ prompt, permissions: "approve-all" });
  async function changesOf(prompt) {
    const { changes, changedFiles, changesPartial, failure } = await run(prompt);
    expect([failure, changesPartial]).toEqual([undefined, undefined]);
    expect(changedFiles).toEqual(changes.map(({ path }) => path));
    return changes.map(({ kind, path }) => `${kind} ${path}`);
  }
  return { root, sh, run, changesOf };
}

test.each([
  ["true", []],
  ["touch a && cp b c && mv c b", []],
  ["echo A > a && rm b && mkdir d && echo c > 'd/é c'", ["modified a", "deleted b", "added d/é c"]],
  ["mv a z", ["deleted a", "added z"]],
  ["chmod +x a && ln -s a link", ["modified a", "added link"]],
  ["rm a && mkdir a && echo x > a/x", ["deleted a", "added a/x"]],
  ["mkdir out && echo x > out/x", []],
  [`echo A > a && ${COMMIT}`, ["modified a"]],
  ["cp -p a c && echo A > a && touch -r c a && rm c", ["modified a"]],
  ["git init -q inner && echo x > inner/x", ["added inner/x"]],
])("%s", async (command, expected) => {
  expect(await project(REPOSITORY).changesOf(command)).toEqual(expected);
});

test("the user's own unfinished work is not claimed, unless the turn touches it", async () => {
  const { changesOf } = project(
    `${REPOSITORY} && echo A > a && rm b && echo c > c && mkdir out && echo x > out/x`,
  );
  expect(await changesOf("git add c")).toEqual([]);
  expect(await changesOf("git checkout -q a b && rm c")).toEqual([
    "modified a",
    "added b",
    "deleted c",
  ]);
  expect(await changesOf("rm .gitignore")).toEqual(["deleted .gitignore"]);
});

test.each([
  ["no commit", "git init -q && echo a > a"],
  [
    "a file that git is told to pass over",
    `${REPOSITORY} && git update-index --assume-unchanged a`,
  ],
  ["a split index", `${REPOSITORY} && git update-index --split-index`],
  ["SHA-256", REPOSITORY.replace("init", "init --object-format=sha256")],
  [
    "CRLF in the tree",
    `${REPOSITORY} && git config core.autocrlf true && rm a b && git checkout -q .`,
  ],
])("a repository with %s", async (_name, setUp) => {
  const { changesOf } = project(setUp);
  expect(await changesOf("touch *")).toEqual([]);
  expect(await changesOf("echo A > a")).toEqual(["modified a"]);
});

test("a submodule's files count, and paths are relative to the turn's folder", async () => {
  const { changesOf, root } = project(`mkdir sub && (cd sub && ${REPOSITORY}) && ${REPOSITORY}`, {
    folder: "sub",
  });
  expect(await changesOf("echo A > sub/a")).toEqual(["modified a"]);
  const outer = project(`mkdir sub && (cd sub && ${REPOSITORY}) && ${REPOSITORY}`);
  expect(await outer.changesOf("echo A > sub/a")).toEqual(["modified sub/a"]);
  expect(existsSync(join(root, "sub/.git"))).toBe(true);
});

test("snapshots leave .git as it was, and run none of the project's programs", async () => {
  const traps = [
    "echo '* filter=trap' > .gitattributes",
    COMMIT,
    "git config filter.trap.clean 'touch ran; cat'",
    "git config core.fsmonitor 'touch ran'",
    "printf '#!/bin/sh\\ntouch ran' > .git/hooks/post-index-change && chmod +x .git/hooks/*",
    "touch b",
  ];
  const { sh, changesOf, root } = project([REPOSITORY, ...traps].join(" && "));
  const state = () => sh("find .git -type f -exec cksum {} + | sort");
  const before = state();
  expect(await changesOf("echo A > a && echo c > c")).toEqual(["modified a", "added c"]);
  expect([state(), existsSync(join(root, "ran"))]).toEqual([before, false]);
});

test("a snapshot goes with its turn", async () => {
  const folder = tempFolder();
  const { run } = project(`${REPOSITORY} && echo c > c`, {
    journal: sqliteJournal(join(folder, "journal.db")),
  });
  const { output } = await run(`find ${folder} -name 'snapshot-*'`);
  expect(output).toContain("snapshot-");
  expect(readdirSync(folder, { recursive: true }).join()).not.toContain("snapshot-");
});

test("outside a repository the result says that its list may be partial", async () => {
  const { run } = project("echo b > b");
  expect(await run("echo a > a && rm b")).toMatchObject({
    changedFiles: ["a"],
    changesPartial: true,
  });
});
