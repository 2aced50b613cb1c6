import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder } from "../../fixtures/gateway.ts";
import { shellAction, splitShellScript } from "./shell.ts";

function repository() {
  const cwd = tempFolder();
  mkdirSync(join(cwd, ".git"));
  return cwd;
}

test("git is a command where approved edits could have built a repository with its own config", () => {
  expect(shellAction("sh", "git status", { cwd: tempFolder() }).kind).toBe("execute");
});

test.each([
  ["cat a.txt 'b c.txt'", ["a.txt", "b c.txt"]],
  ['rg -n "^export .*;$" src 2>/dev/null | head', ["src"]],
  ["sed -n '1,200p' /etc/hosts && ls *.ts\npwd", ["/etc/hosts", "*.ts"]],
  ["git status --short; git diff HEAD~1", ["HEAD~1"]],
  ["grep -r --include=*.ts - /etc", ["/etc"]],
  ["grep -e x -- a", ["x", "a"]],
])("%s only reads", (script, paths) => {
  expect(shellAction("sh", script, { cwd: repository() })).toEqual({
    kind: "read",
    name: "sh",
    title: script,
    paths,
  });
});

test.each([
  "",
  "touch a",
  "cat a > b",
  "cat a 2>/dev/null.txt",
  "cat a | tee b",
  "cat a & touch b",
  "cat $(touch b)",
  'cat "`touch b`"',
  'cat "$HOME/a"',
  "cat ~/a",
  "cat <(touch b)",
  "cat 'a",
  "./cat a",
  "PAGER=x git log",
  "git -c core.pager=x log",
  "git diff --output=a",
  "git diff '--out'put=a",
  "git commit",
  "find . -delete",
  "find . \\-delete",
  "find *",
  "cat link*",
  "ls .*",
  "grep -R a .",
  "grep --file=/etc/hosts a",
  "cat -- -link",
  "rg --pre=x a",
  "sed -i s/a/b/ c",
  "sed -n 1p -i a",
  "sed -n '1w b' a",
  "sort -o b a",
  "ls # '\ntouch b #'",
])("%j is a command", (script) => {
  expect(shellAction("sh", script, { cwd: repository() })).toEqual({
    kind: "execute",
    name: "sh",
    title: script,
  });
});

test("a command in another folder reads from there, and may not use git", () => {
  expect(shellAction("sh", "cat a", { cwd: repository(), folder: "/x" }).paths).toEqual([
    "/x",
    "/x/a",
  ]);
  expect(shellAction("sh", "git status", { cwd: repository(), folder: "/x" }).kind).toBe("execute");
});

test("quotes and escapes are removed as a shell would", () => {
  expect(splitShellScript(String.raw`a "b \"c\" \d"'$e' f\ g || h`)).toEqual([
    ["a", String.raw`b "c" \d$e`, "f g"],
    ["h"],
  ]);
});
