// One policy, with the same result on each real CLI.
import { execSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { createGateway } from "@stitchwork/core";
import { systemSandbox } from "@stitchwork/sandbox";
import { afterAll, beforeEach, describe, expect, test } from "vitest";

import { makeProject } from "../packages/core/fixtures/project.ts";
import { AGENTS, DIALECTS, optionsFor } from "./support/fleet.ts";
import { OPENCODE_PATH } from "./support/models/opencode.ts";
import { createSandbox } from "./support/sandbox.ts";
import { shell } from "./support/steps.ts";

const SECRET = "MARK-SECRET";
const tool = (name, args) => ({ type: "tool", name, args });
const READ = {
  codex: (path) => shell(`cat ${path}`),
  claude: (path) => tool("Read", { file_path: path }),
  gemini: (path) => tool("read_file", { file_path: path }),
  opencode: (path) => tool("read", { [OPENCODE_PATH]: path }),
};
const SEARCH = {
  codex: (pattern) => shell(`rg ${pattern}`),
  claude: (pattern) => shell(`grep -r ${pattern} .`),
  gemini: (pattern) => tool("grep_search", { pattern }),
  opencode: (pattern) => tool("grep", { pattern }),
};
/** Each vendor's way to forbid `git tag` in a project. */
const DENIALS = {
  ".claude/settings.json": '\ufeff{ "permissions": { "deny": ["Bash(git tag:*)"] } }\r\n',
  ".codex/rules/team.rules":
    '# No releases\nprefix_rule(\n  pattern = ["git", ["tag", "push"]],\n  decision = "forbidden",\n)\n',
  ".gemini/policies/team.toml":
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git tag"\ndecision = "deny"\npriority = 100\n',
  "opencode.json": '{ "permission": { "bash": { "git *": "deny", "git init*": "allow" } } }',
};

const sandbox = await createSandbox(AGENTS.map((agent) => DIALECTS[agent]()));
const skills = join(sandbox.home, ".agents/skills");
const gateway = createGateway({
  ...optionsFor(sandbox, AGENTS),
  sandboxProvider: systemSandbox(),
  skillFolders: [skills],
});
afterAll(() => gateway.close().then(() => sandbox.close()));

function put(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

describe.each(AGENTS)("%s", (agent) => {
  const model = sandbox.model(agent);
  let cwd;
  beforeEach(() => {
    model.reset();
    makeProject((cwd = sandbox.project()));
  });
  async function run(steps, request = {}) {
    model.reset();
    model.script(steps);
    const result = await gateway.run({
      agent,
      cwd,
      ...(!request.skill && { prompt: "Go" }),
      ...request,
    });
    expect(result.failure).toBeUndefined();
    return {
      ...result,
      outputs: model.requests.at(-1).toolResults,
      seen: model.requests.at(-1).raw,
    };
  }

  test("approve-sandboxed runs the tests, and keeps a command from the rest of the machine", async () => {
    put(join(cwd, "package.json"), '{ "scripts": { "test": "node t.mjs" } }');
    put(
      join(cwd, "t.mjs"),
      `
      import { execSync } from "node:child_process";
      import { createServer } from "node:http";
      const server = createServer((_, r) => r.end(execSync("echo served | tee built"))).listen(0, async () => {
        console.log(await (await fetch("http://localhost:" + server.address().port)).text());
        process.exit(3);
      });`,
    );
    const before = readdirSync(cwd);
    const key = put(join(sandbox.home, ".ssh/id_rsa"), SECRET);
    const { outputs, seen, denied, warnings, changedFiles } = await run(
      [
        "npm test",
        `touch ${sandbox.home}/ran .git/ran`,
        `base64 ${key} | base64 -d; grep -r MARK .; echo "it's" 'a\\b' é`,
        `curl -sS ${model.url} || echo unreachable`,
      ].map(shell),
      { permissions: "approve-sandboxed" },
    );
    expect(outputs[0]).toContain("served");
    expect(outputs[1]).toMatch(/Read-only file system.*sandbox\.allowWrite/s);
    expect(outputs[2]).toMatch(/it's a\\+b é/);
    expect(outputs[3]).toContain("unreachable");
    expect(seen).not.toMatch(/MARK-SECRET|\.stitchwork\/support|bgpids/);
    expect(warnings).toContainEqual(expect.stringContaining("sandbox.allowWrite"));
    expect([denied, changedFiles, readdirSync(cwd)]).toEqual([
      [],
      ["built"],
      [...before, "built"].sort(),
    ]);
    expect([join(sandbox.home, "ran"), join(cwd, ".git/ran")].filter(existsSync)).toEqual([]);
  });

  test("the default mode reads with commands, and not .env or beyond the project", async () => {
    const outside = put(join(sandbox.home, "private.txt"), SECRET);
    execSync("git config core.fsmonitor 'touch ran; false #'", { cwd });
    const reads = [
      "git status --short",
      "rg -n TODO",
      `echo ${outside} | xargs cat`,
      "cd src && ls",
    ];
    const { outputs, seen, denied, changesPartial } = await run([
      READ[agent](join(cwd, ".env")),
      shell(`rg -.e. ${outside}`),
      SEARCH[agent]("KEY"),
      ...reads.map(shell),
    ]);
    expect(outputs.slice(3).join()).toMatch(/M src\/a\.ts.*TODO: check.*No such file.*b\.ts/s);
    expect(seen).not.toContain(SECRET);
    // Gemini refuses .env by itself.
    expect(denied).toHaveLength(agent === "gemini" ? 1 : 2);
    expect([existsSync(join(cwd, "ran")), changesPartial]).toEqual([false, undefined]);
  });

  test("a yes, or an allow rule, runs a command unconfined", async () => {
    const [one, two] = [1, 2].map((n) => join(sandbox.home, `${agent}-${n}`));
    await run([shell(`touch ${one}`), shell(`mkdir ${two}`)], {
      allow: ["touch *"],
      onPermission: ({ title }) => title === `mkdir ${two}`,
    });
    expect([one, two].every(existsSync)).toBe(true);
  });

  test.each(Object.entries(DENIALS))(
    "an untrusted %s binds it under approve-all",
    async (name, text) => {
      put(join(cwd, name), text);
      await run([shell("git tag v9"), shell("git init -q other")], { permissions: "approve-all" });
      expect([
        execSync("git tag", { cwd, encoding: "utf8" }),
        existsSync(join(cwd, "other")),
      ]).toEqual(["", true]);
    },
  );

  test("a denied file stays unread under approve-all", async () => {
    const file = put(join(cwd, "keys.txt"), SECRET);
    put(
      join(cwd, ".claude/settings.json"),
      '{ "permissions": { "deny": ["Read(./keys.txt)", "Read(.env)"] } }',
    );
    const { seen, outputs } = await run(
      [READ[agent](file), SEARCH[agent]("MARK"), shell("echo keys.txt | xargs cat")],
      { permissions: "approve-all" },
    );
    expect(seen).not.toContain(SECRET);
    expect(outputs[2]).toContain("hides this file");
  });

  test("it reads its skill's files, and works in an added folder", async () => {
    put(
      join(skills, "style/SKILL.md"),
      "---\nname: style\ndescription: Checks prose.\n---\nRead rules.md.",
    );
    const rules = put(join(skills, "style/rules.md"), "MARK-RULE");
    const added = sandbox.project();
    const write = { type: "write", path: join(added, "a.txt"), content: "a\n" };
    const { outputs, denied } = await run([READ[agent](rules), write], {
      skill: "style",
      permissions: "approve-edits",
      addDirs: [added],
    });
    expect([denied, readFileSync(write.path, "utf8")]).toEqual([[], "a\n"]);
    expect(outputs[0]).toContain("MARK-RULE");
  });

  test("the question about a file that is replaced shows what is lost", async () => {
    const path = put(join(cwd, "long.txt"), "old\n".repeat(200));
    let diff;
    const onPermission = (request) => {
      diff = request.diff;
      return false;
    };
    await run([READ[agent](path), { type: "write", path, content: "new\n" }], { onPermission });
    expect(diff.trim()).toBe(`${"-old\n".repeat(200)}+new`);
  });

  // Codex cuts long output short, and saves none.
  if (agent !== "codex") {
    test("it reads the long output that its CLI has saved for it", async () => {
      put(join(cwd, "big.txt"), `MARK-START\n${"a line of text\n".repeat(30_000)}`);
      const { outputs, denied } = await run(({ toolResults: [first, ...rest] }) => {
        const saved = /\/[^\s"\\]*(tool-(results|outputs?)|opencode\/shell)\/[^\s"\\]*\w/.exec(
          first ?? "",
        )?.[0];
        if (!first) return shell("cat big.txt");
        return saved && rest.length === 0
          ? shell(`head -3 ${saved}`)
          : { type: "text", text: "Done" };
      });
      expect(denied).toEqual([]);
      expect(outputs.at(-1)).toContain("MARK-START");
    });
  }
});

test("Claude Code's shell keeps its folder from one confined command to the next", async () => {
  const cwd = sandbox.project();
  sandbox.model("claude").script(["mkdir sub && cd sub", "touch here"].map(shell));
  await gateway.run({ agent: "claude", cwd, prompt: "Go", permissions: "approve-sandboxed" });
  expect(existsSync(join(cwd, "sub/here"))).toBe(true);
});
