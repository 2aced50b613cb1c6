import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { makeProject, READS } from "../../fixtures/project.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

/** A project with no sandbox, and a way to put actions to its gateway. A text is a command. */
function project(setUp = "", { agent = {}, ...options } = {}) {
  const [cwd, HOME] = [tempFolder(), tempFolder()];
  makeProject(cwd);
  writeFileSync(join(HOME, "private.txt"), "MARK-SECRET");
  execSync(setUp || "true", { cwd, env: { HOME, PATH: process.env.PATH } });
  const adapter = fakeAdapter(agent);
  const gateway = testGateway({
    adapters: [adapter],
    cwd,
    ...options,
    env: { HOME, ...options.env },
  });

  async function ask(actions, request = {}) {
    const allowed = [];
    adapter.script = async ({ requestPermission }) => {
      for (const given of actions) {
        const { facts, ...action } =
          typeof given === "string"
            ? {
                kind: "execute",
                title: given.replaceAll(" HOME/", ` ${HOME}/`).replaceAll("=HOME/", `=${HOME}/`),
              }
            : given;
        if (
          (await requestPermission({ name: "tool", title: "A call", ...action }, facts)).allowed
        ) {
          allowed.push(given);
        }
      }
      return "Done";
    };
    const { denied } = await gateway.run({ prompt: "Go", ...request });
    return { allowed, denied };
  }
  async function check(request, { yes = [], no = [] }) {
    expect((await ask([...yes, ...no], request)).allowed).toEqual(yes);
  }
  return { cwd, HOME, gateway, ask, check };
}

const read = (path) => ({ kind: "read", paths: [path] });
const edit = (path) => ({ kind: "edit", paths: [path] });
const search = (pattern, ...globs) => ({ kind: "search", facts: { search: { pattern, globs } } });

describe("with no sandbox", () => {
  test("most reads can be proved from their words", async () => {
    expect(READS).toHaveLength(100);
    expect((await project().ask(READS)).allowed.length).toBeGreaterThanOrEqual(85);
  });

  test("what writes, runs a program or may do so is a command", () =>
    project("touch ./--pre=x").check(
      {},
      {
        no: [
          "",
          "touch a",
          "cat a > b",
          "> b",
          "cat a 2>/dev/null.txt",
          "cat a | tee b",
          "cat a & touch b",
          "cat $(touch b)",
          'cat "`touch b`"',
          "cat <(touch b)",
          "cat 'a",
          "./cat a",
          "ls # '\ntouch b #'",
          "cat <<E\n$(touch b)\nE",
          "ls() { touch b; }; ls",
          "PATH=. ls",
          "PATH=.; ls",
          "echo ${x:=a}",
          "printf -v PATH .; ls",
          "test -v 'a[$(touch b)]'",
          "cat a >& b",
          "PAGER=x git log",
          "git -c core.pager=x log",
          "git diff --output=a",
          "git diff '--out'put=a",
          "git diff --out=a",
          "git commit",
          "git branch new",
          "git branch -D main",
          "git tag v1",
          "git stash",
          "git reflog expire --all",
          "git remote add a b",
          "git grep -Ocat x",
          "git config user.name x",
          "git log --ext-diff",
          "find . -delete",
          "find . \\-delete",
          "find . -fprint b",
          "find . -exec rm {} +",
          "ls | xargs rm",
          "rg --pre=x a",
          "rg a *",
          "rg -z a",
          "sort -o b a",
          "sort --compress-program=x a",
          "uniq a b",
          "uniq src/*.ts",
          "uniq a{,.out}",
          "tree -o b",
          "date -s now",
          "sed -i s/a/b/ c",
          "sed -n 1p -i a",
          "sed -n '1w b' a",
          "sed 's/a/b/e' c",
          "sed 's/a/b/w x' c",
          "sed 's/[/]/p;/w x' c",
          "sed '1r /etc/hosts' a",
          `awk 'BEGIN{system("id")}'`,
          `awk '{print > "b"}' a`,
        ],
      },
    ));

  test("no read leads out of the project", () =>
    project("ln -s ~/private.txt link && ln -s ~ src/away").check(
      {},
      {
        no: [
          "cat HOME/private.txt",
          "rg -.e. HOME/private.txt",
          "grep -e x -- HOME/private.txt",
          "grep -f HOME/private.txt a",
          "grep --file=HOME/private.txt a",
          "cat ~/private.txt",
          'cat "$HOME/private.txt"',
          "cat < HOME/private.txt",
          "cat link",
          "cat lin*",
          "cat src/*/private.txt",
          "cat src/away/../x",
          "cd .. && ls",
          "cd; cat private.txt",
          "cd src; cat ../../x",
          "cd missing || cat ../x",
          "ls .*",
          "grep -R a .",
          "find -L .",
          "wc --files0-from=link",
          "git diff HOME/private.txt README.md",
          "echo $OPENAI_API_KEY",
          "env",
          "jq -n env",
          "echo HOME/private.txt | xargs cat",
          { kind: "execute", title: "ls", facts: { folder: "/" } },
          { kind: "execute", title: "ls", facts: { isOpaque: true } },
        ],
      },
    ));

  test.each([
    "git config core.fsmonitor ./x",
    "git config diff.external ./x",
    "git config filter.a.clean ./x",
    "git config include.path ../more",
    "touch .git/hooks/post-index-change",
    "rm -rf .git",
  ])("git is a command after %s, unless the project is trusted", async (setUp) => {
    await project(setUp).check({}, { no: ["git status"] });
    const inRepository = setUp.startsWith("rm") ? "no" : "yes";
    await project(setUp, { trustProject: true }).check({}, { [inRepository]: ["git status"] });
  });

  test("a folder cannot pose as a repository", () =>
    project("mkdir src/objects src/refs && echo 'ref: refs/heads/a' > src/HEAD", {
      trustProject: true,
    }).check({}, { no: ["cd src && git log"] }));

  test(".env and its kin are not read unasked, by any way", () =>
    project(
      "echo A=1 > src/.env.local && ln -s .env notes && mkdir test/.env && touch test/.env/a.py",
    ).check(
      { permissions: "approve-edits" },
      {
        yes: [
          read(".env.example"),
          read("test/.env/a.py"),
          "ls -l .env",
          "grep -rn TODO .",
          "rg KEY",
          search("KEY"),
          edit(".env"),
        ],
        no: [
          read(".env"),
          read("src/.env.local"),
          read("prod.env"),
          read("notes"),
          "cat .env",
          "cat .en?",
          "cat < .env",
          "grep -r KEY .",
          "rg -uu KEY",
          "git show HEAD:.env",
          search("KEY", ".env"),
          search("A="),
        ],
      },
    ));

  test("approve-edits leaves out what a later read would run", () => {
    const setUp =
      "git config include.path ../shared.cfg && git config core.hooksPath hooks && touch watch.sh && git config core.fsmonitor ./watch.sh";
    return project(setUp, { env: { PATH: `bin:${process.env.PATH}` } }).check(
      { permissions: "approve-edits" },
      {
        yes: [edit("src/c.ts")],
        no: [
          "shared.cfg",
          "hooks/pre-commit",
          "watch.sh",
          "bin/ls",
          ".bashrc",
          "src/.zshenv",
          ".envrc",
          ".husky/pre-push",
        ].map(edit),
      },
    );
  });
});

describe("rules", () => {
  test("an allow rule covers each part of a script by itself", () =>
    project().check(
      {
        allow: ["npm test", "Bash(npm run lint:*)", "cargo * --locked", "make", "git branch -d *"],
      },
      {
        yes: [
          "npm test",
          "npm test 2>&1 | tail",
          "CI=1 npm test",
          "cd src && npm test",
          "npm run lint",
          "npm test && npm run lint -- --fix",
          "cargo build --locked",
          "make all",
        ],
        no: [
          "npm test; rm -rf x",
          "npm test -- x",
          "npm test $(rm x)",
          "npm test > out",
          "npm test > $X",
          "npm test & rm x",
          "NODE_OPTIONS=x npm test",
          "npm run linter",
          "'npm test'",
          "npm test; cat .env",
          "npm test; cat HOME/private.txt",
          "git branch -D x",
          "makeself",
        ],
      },
    ));

  test("a deny rule covers longer commands, however they are dressed, under approve-all", () =>
    project().check(
      {
        permissions: "approve-all",
        deny: ["git tag", "Bash(git push --force:*)", "rm -rf", "curl"],
      },
      {
        yes: [
          "git commit -m tag",
          "git tags",
          "git push",
          "rm -r x",
          "echo git tag",
          "echo curl",
          "$EDITOR x",
        ],
        no: [
          "git tag",
          "git tag v9",
          "ls && git  'tag' v9",
          "git -C . tag v9",
          "/usr/bin/git tag v9",
          "env A=1 git tag v9",
          "sudo -u me git tag",
          "bash -c 'git tag v9'",
          "eval git tag",
          "echo $(git tag v9)",
          "echo v9 | xargs git tag",
          "for v in 1; do git tag $v; done",
          "git $ACTION",
          "git push origin main --force",
          "rm -f -r x",
          "timeout 5 curl x",
        ],
      },
    ));

  test("rules for paths hold for tools and commands alike", () =>
    project("echo MARK > keys.txt && ln -s keys.txt link && mkdir src/legacy").check(
      {
        permissions: "approve-all",
        deny: ["Read(./keys.txt)", "Read(*.pem)", "Read(~/private.txt)", "Edit(src/legacy/**)"],
      },
      {
        yes: [
          read("src/keys.txt"),
          read("src/legacy/a"),
          edit("src/a.ts"),
          "cp src/legacy/a b",
          search("TODO"),
        ],
        no: [
          read("keys.txt"),
          read("link"),
          read("KEYS.txt"),
          read("src/deep/a.pem"),
          edit("keys.txt"),
          edit("src/legacy/.a"),
          search("MARK"),
          "cat keys.txt",
          "cat k*",
          "base64 keys.txt",
          "cd src && cat ../keys.txt",
          "sh -c 'cat keys.txt'",
          "grep -r MARK .",
          "cat ~/private.txt",
          "echo > src/legacy/a",
          "rm -r src/legacy",
          "sed -i s/a/b/ src/legacy/a",
        ],
      },
    ));

  test("a rule can open a file, a folder, a domain or a tool", () => {
    const fetch = (url) => ({ kind: "fetch", input: { url } });
    const mcp = (name) => ({ kind: "other", mcpServer: "docs", name });
    return project("ln -s ~ test/away").check(
      { allow: ["Read(.env)", "Edit(test/**)", "WebFetch(domain:example.com)", "mcp__docs__find"] },
      {
        yes: [
          read(".env"),
          "cat .env",
          edit("test/a.ts"),
          fetch("https://example.com/a"),
          ...["find", "docs_find", "mcp__docs__find", "mcp_docs_find"].map(mcp),
        ],
        no: [
          edit("src/a.ts"),
          edit("test/away/x"),
          fetch("https://example.com.test/"),
          mcp("drop"),
        ],
      },
    );
  });

  test("a denial names the narrowest rules, and they work", async () => {
    const { ask, check } = project();
    const actions = [
      "npm test -- 'a b' | tail && make",
      read(".env"),
      edit("src/[id].ts"),
      "cat HOME/private.txt",
    ];
    const { denied } = await ask(actions);
    expect(denied[0].message).toContain(
      "permissions approve-all would allow it, and so would allowing Bash(npm test -- 'a b') and Bash(make).",
    );
    const allow = denied.flatMap(({ message }) =>
      /allowing (.*)\.$/.exec(message)[1].split(" and "),
    );
    await check({ allow }, { yes: actions, no: ["npm test", edit("src/i.ts"), "ls HOME/"] });
  });

  test.each([
    { deny: ["Raed(.env)"] },
    { allow: ["Bash(npm test"] },
    { allow: ["Bash()"] },
    { deny: [" "] },
    { deny: ["WebFetch(example.com)"] },
    { allowedTools: ["Bash(npm test:*)"] },
    { allowedTools: ["Raed"] },
  ])("%j can match nothing, and is an error", async (request) => {
    const capabilities = { ...fakeAdapter().capabilities, hasTool: (name) => name !== "Raed" };
    const { gateway } = project("", { agent: { capabilities } });
    await expect(gateway.run({ prompt: "Go", ...request })).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
    });
  });

  test("an agent's own allow rules go no further than its mode, and its subagents keep its deny rules", async () => {
    await project("", { callerIsAgent: true }).check(
      { allow: ["npm test", "Read(.env)", "Edit(src/**)"] },
      { yes: [edit("src/a.ts")], no: ["npm test", read(".env")] },
    );
    const adapter = fakeAdapter({
      script: async (turn) =>
        `${(await turn.requestPermission({ kind: "execute", name: "sh", title: "git push" })).allowed}`,
    });
    const gateway = testGateway({ adapters: [adapter] });
    const parent = await gateway.sessions.create({
      permissions: "approve-all",
      deny: ["git push"],
    });
    expect(
      (
        await gateway
          .within(parent.id)
          .run({ prompt: "Go", permissions: "approve-all", allow: ["git"] })
      ).output,
    ).toBe("false");
  });

  test("a vendor's rules about paths and commands bind every agent, and those about its tools its own", async () => {
    const denials = ["Read(./README.md)", "Bash(git *)", "Edit"].map((rule) => ({
      rule,
      effect: "deny",
      file: "its.json",
      except: ["Bash(git status)"],
    }));
    const rules = () => [...denials, { rule: "Bash(ls *)", effect: "ask", file: "its.json" }];
    await project("", { agent: { rules } }).check(
      { permissions: "approve-edits" },
      { yes: ["git status"], no: [edit("a"), "ls", "git log", read("README.md")] },
    );

    const own = fakeAdapter({
      script: async ({ requestPermission }) => {
        for (const action of [edit("a"), read("README.md")]) {
          await requestPermission({ name: "tool", title: action.kind, ...action });
        }
        return "Done";
      },
    });
    const gateway = testGateway({ adapters: [own, fakeAdapter({ id: "vendor", rules })] });
    const { denied } = await gateway.run({
      agent: "fake",
      prompt: "Go",
      permissions: "approve-all",
    });
    expect(denied).toMatchObject([
      { kind: "read", message: expect.stringContaining("Read(./README.md) in its.json") },
    ]);
  });
});

test("added folders are like cwd, and approve-sandboxed is refused with no sandbox", async () => {
  const { check, gateway, HOME } = project();
  await check(
    { permissions: "approve-edits", addDirs: [HOME] },
    {
      yes: ["cat HOME/private.txt", edit(`${HOME}/a`)],
      no: [
        edit(`${HOME}/.git/config`),
        read(`${HOME}/.ssh/id_rsa`),
        read(`${HOME}/.stitchwork/config.json`),
      ],
    },
  );
  await expect(
    gateway.run({ prompt: "Go", permissions: "approve-sandboxed" }),
  ).rejects.toMatchObject({ code: "SANDBOX_UNAVAILABLE" });
});

test("a question says what always covers, and does not show a secret file's old lines", async () => {
  const asked = [];
  const onPermission = (request) => {
    asked.push(request);
    return false;
  };
  await project().ask(["make", { ...edit(".env"), diff: "-KEY=MARK-SECRET\n+KEY=2" }], {
    onPermission,
  });
  expect(asked).toMatchObject([
    { always: "this exact command", rules: ["Bash(make)"] },
    { always: "tool on any ordinary file of the project", diff: "-(hidden)\n+KEY=2" },
  ]);
});
