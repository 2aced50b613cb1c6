import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { sqliteJournal } from "../journal/sqlite-journal.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const COMMIT =
  "git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start";
const REPOSITORY = `git init -q && echo a > a && seq 30 > b && mkdir d && echo c > d/c && printf '\\0\\1' > bin && ln -s a link && echo out/ > .gitignore && ${COMMIT}`;
const DIRTY = `${REPOSITORY} && echo mine >> a && echo staged >> b && git add b && echo new > untracked && chmod 600 untracked && mkdir empty`;
const LISTING =
  "find . -name .git -prune -o -printf '%y %m %p %l\\n' -type f -exec cksum {} \\; | sort";

/** A project that a script sets up, and an agent that runs each prompt's last line there. */
function project(setUp, options = {}) {
  const [cwd, HOME] = [tempFolder(), tempFolder()];
  const env = { HOME, PATH: process.env.PATH };
  const sh = (script, input) =>
    execSync(script, { cwd, env, input, encoding: "latin1", stdio: "pipe" });
  sh(setUp);
  const agent = fakeAdapter({
    capabilities: { permissions: ["approve-all"], asksFirst: true },
    async script({ text, requestPermission }) {
      const title = text.split("\n").at(-1);
      await requestPermission({ kind: "execute", name: "shell", title });
      return sh(title) || "Done";
    },
  });
  const journal = sqliteJournal(join(HOME, "journal.db"));
  const gateway = testGateway({ adapters: [agent], cwd, env, journal, ...options });
  const run = (prompt, more) => gateway.run({ prompt, permissions: "approve-all", ...more });
  return { cwd, sh, run, agent, history: gateway.history, tree: () => sh(LISTING) };
}

test.each([
  "echo x > a; echo x > b; echo x > d/c; echo x > untracked; printf '\\0\\2' > bin",
  "rm -r a b d bin link untracked",
  "git checkout -q HEAD . && git clean -qf -e empty",
  "chmod +x a d/c untracked && ln -sf b link",
  "mkdir -p new/deep && echo x > new/deep/x && echo x > empty/x && echo x > '-é \"q\"'",
  "rm a && mkdir a && echo x > a/x && rm -r d && echo x > d",
  "mv d e && ln -s e d",
  "rm link && echo x > link && rm b && ln -s /etc/passwd b",
  `echo x > d/c && ${COMMIT} --amend && git reflog expire --expire=now --all`,
])("undo restores a dirty tree byte for byte, and can be undone: %s", async (command) => {
  const { run, history, tree } = project(DIRTY);
  const before = tree();
  const { changedFiles, id } = await run(command);
  const after = tree();
  expect(after).not.toBe(before);

  const undone = await history.undo();
  expect(tree()).toBe(before);
  expect(undone).toMatchObject({ undoes: id, skipped: [] });
  expect(undone.changes.map(({ path }) => path)).toEqual(changedFiles);
  await history.undo();
  // Git knows nothing of a folder that is empty.
  expect(tree().replace(/^d 755 .\/d \n/m, "")).toBe(after.replace(/^d 755 .\/d \n/m, ""));
});

test.each([
  [
    "autocrlf",
    "git config core.autocrlf true && printf '1\\r\\n2\\r\\n' > crlf && printf '1\\n' > lf",
  ],
  [
    "text=auto",
    "echo '* text=auto' > .gitattributes && printf '1\\r\\n2\\r\\n' > crlf && printf '1\\n' > lf",
  ],
  [
    "an encoding",
    "echo 'crlf working-tree-encoding=UTF-16LE' > .gitattributes && printf '1\\0\\n\\0' > crlf && echo > lf",
  ],
])("a committed file comes back as it was on disk, under %s", async (_, setUp) => {
  const { run, history, tree } = project(
    `git init -q && ${setUp} && touch -d yesterday crlf lf && ${COMMIT}`,
  );
  const before = tree();
  await run("rm crlf && echo changed > lf");
  await history.undo();
  expect(tree()).toBe(before);
});

test("the diff is the one that git gives, and needs none of git's objects", async () => {
  const { run, history, sh } = project(REPOSITORY);
  const { id } = await run(
    "echo more >> a; mv b moved; chmod +x d/c; printf '\\0\\3' > bin; ln -sf d link; printf 'caf\\351' > 'é \"x'",
  );
  const expected = sh("git add -A && git diff --cached");
  sh("rm -rf .git/objects/??");
  expect(Buffer.from((await history.diff(id.slice(0, 8))).bytes).toString("latin1")).toBe(expected);
});

test("the diff leaves out what was uncommitted before the turn", async () => {
  const { run, history } = project(DIRTY);
  const { sessionId } = await run("echo theirs >> a");
  await run("ls", { resume: sessionId });
  expect((await history.diff(sessionId)).patch.split("\n").slice(4)).toEqual([
    "@@ -1,2 +1,3 @@",
    " a",
    " mine",
    "+theirs",
    "",
  ]);
});

test.each([
  ["echo later >> a", "a"],
  ["chmod +x a", "a"],
  ["rm new", "new"],
  ["echo later > b", "b"],
  ["mkdir elsewhere && ln -s elsewhere d", "d"],
])("after %s, undo changes nothing and names the file", async (later, name) => {
  const { run, history, sh, tree } = project(REPOSITORY);
  await run("echo x > a; echo x > new; rm -r b d");
  sh(later);
  const edited = tree();
  await expect(history.undo()).rejects.toMatchObject({
    code: "UNDO_CONFLICT",
    message: expect.stringContaining(`changes to ${name}.`),
  });
  expect(tree()).toBe(edited);
});

test("turns are undone one by one, other files stay, and the agent is told once", async () => {
  const { run, history, sh, agent } = project(REPOSITORY);
  const first = await run("echo 1 > a; mkdir out; echo x > out/ignored");
  const resume = first.sessionId;
  await run("echo 2 > a", { resume });
  sh("echo mine > b");
  await history.undo(resume);
  await history.undo(first.id);
  expect(sh("cat a b out/ignored")).toBe("a\nmine\nx\n");

  await run("true", { resume });
  await run("true", { resume });
  expect(agent.turns.slice(-2).map(({ text }) => text)).toEqual([
    expect.stringMatching(/^I undid .*"a"\./),
    "true",
  ]);
  expect(history.transcript(resume).filter(({ via }) => via === "undo")).toHaveLength(2);
});

test("a file that was too large to keep is named, and left alone", async () => {
  const { run, history, sh } = project(REPOSITORY);
  await run("truncate -s 40M big; echo x > a");
  expect(await history.undo()).toMatchObject({ changes: [{ path: "a" }], skipped: ["big"] });
  expect(sh("ls big")).toBe("big\n");
});

test("outside a repository, only what a tool named is put back", async () => {
  const { cwd, run, history, sh, agent } = project("echo a > a; echo b > b", {
    journal: undefined,
  });
  agent.script = async ({ requestPermission }) => {
    await requestPermission({ kind: "edit", name: "Write", title: "Write a", paths: ["a"] });
    writeFileSync(join(cwd, "a"), "changed\n");
    await requestPermission({ kind: "execute", name: "shell", title: "sed -i s/b/B/ b" });
    return sh("sed -i s/b/B/ b") || "Done";
  };
  await run("Go");
  expect((await history.diff()).patch).toContain("-a\n+changed\n");
  expect(await history.undo()).toMatchObject({ skipped: ["b"], isPartial: true });
  expect(sh("cat a b")).toBe("a\nB\n");
});

test("a turn that changed nothing is not taken for the one before it", async () => {
  const { run, history } = project(REPOSITORY);
  await expect(history.undo()).rejects.toMatchObject({ code: "CHANGES_NOT_FOUND" });
  const { sessionId } = await run("echo x > a");
  const { id } = await run("ls", { resume: sessionId });
  await expect(history.undo(id)).rejects.toMatchObject({ code: "CHANGES_NOT_FOUND" });
});
