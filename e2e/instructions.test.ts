// In an untrusted project, the model gets the instructions that the bare CLI would send.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { ADAPTERS, type AgentId, DIALECTS } from "./support/fleet.ts";
import { OPENCODE_RUN } from "./support/models/opencode.ts";
import { singleAgent } from "./support/single-agent.ts";

const ONE_SHOT = { claude: ["-p"], codex: ["exec"], gemini: ["-p"], opencode: OPENCODE_RUN };
const SETTINGS = {
  claude: ".claude/settings.json",
  codex: ".codex/config.toml",
  gemini: ".gemini/settings.json",
  opencode: ".config/opencode/opencode.json",
};

/** Files that hold only a mark made of their name. */
const marked = (...names) =>
  Object.fromEntries(names.map((name) => [name, `MARK_${name.replaceAll(/\W/g, "_")}`]));

interface Case {
  readonly files: Record<string, string | object>;
  readonly settings?: string | object;
  readonly from?: string;
  readonly reads?: string;
}

const CASES: [AgentId, string, Case][] = [
  [
    "claude",
    "imports",
    {
      files: {
        "CLAUDE.md": [
          "MARK_root `@span.md` @comma.md, (@bracket.md) @part.md#top @two\\ words.md **@bold.md** @règles.md @1.md",
          "    @indented.md",
          "~~~\n@fenced.md\n~~~",
          "<!-- MARK_comment @hidden.md -->",
          "- @item.md",
          "@../outside.md",
        ].join("\n\n"),
        ...marked(
          "span.md",
          "comma.md",
          "bracket.md",
          "part.md",
          "two words.md",
          "bold.md",
          "règles.md",
        ),
        ...marked("indented.md", "fenced.md", "hidden.md", "item.md", "../outside.md"),
        ...Object.fromEntries(
          [1, 2, 3, 4, 5].map((level) => [`${level}.md`, `MARK_${level} @${level + 1}.md`]),
        ),
      },
    },
  ],
  [
    "claude",
    "places, from a subfolder",
    {
      from: "app",
      reads: "lib/a.ts",
      files: {
        "CLAUDE.md": "---\nnote: MARK_front\n---\nMARK_root",
        ".claude/rules/typed.md": "---\npaths:\n  - app/**/*.ts\n---\nMARK_typed",
        ".claude/rules/styled.md": '---\npaths: "*.css"\n---\nMARK_styled',
        ...marked(
          "../CLAUDE.md",
          ".claude/CLAUDE.md",
          "CLAUDE.local.md",
          ".claude/rules/deep/a.md",
          "AGENTS.md",
        ),
        ...marked("app/CLAUDE.md", "app/lib/CLAUDE.md", "app/lib/a.ts", "app/other/CLAUDE.md"),
      },
    },
  ],
  [
    "claude",
    "AGENTS.md and exclusions",
    {
      settings: { claudeMdExcludes: ["**/CLAUDE.local.md"] },
      files: {
        "CLAUDE.md": "",
        ".claude/settings.json": { claudeMdExcludes: ["**/rules/old.md"] },
        ...marked(
          "AGENTS.md",
          ".claude/AGENTS.md",
          "CLAUDE.local.md",
          ".claude/rules/old.md",
          ".claude/rules/new.md",
        ),
      },
    },
  ],
  [
    "claude",
    "both kinds of file",
    {
      settings: {
        pluginConfigs: {
          "agents-md@builtin": { options: { instructionFiles: "claude-md-and-agents-md" } },
        },
      },
      files: marked("AGENTS.md", "CLAUDE.md"),
    },
  ],
  [
    "codex",
    "one file a folder",
    {
      from: "app/lib",
      settings: 'project_doc_fallback_filenames = ["TEAM.md"]',
      files: marked(
        "../AGENTS.md",
        "AGENTS.md",
        "AGENTS.override.md",
        "app/TEAM.md",
        "app/lib/AGENTS.md",
        "app/lib/TEAM.md",
      ),
    },
  ],
  [
    "codex",
    "the user's root and size",
    {
      settings: 'project_root_markers = [".top"]\nproject_doc_max_bytes = 60',
      files: {
        "../.top": "",
        ...marked("../AGENTS.md"),
        "AGENTS.md": `MARK_start ${"-".repeat(60)} MARK_end`,
      },
    },
  ],
  [
    "gemini",
    "names and imports",
    {
      from: "app",
      settings: { context: { fileName: "AGENTS.md" } },
      files: {
        "GEMINI.md": "MARK_root @./docs/a.md `@span.md` @../outside.md",
        "docs/a.md": "MARK_a @b.md",
        ...marked(
          "docs/b.md",
          "span.md",
          "../outside.md",
          "../GEMINI.md",
          "app/AGENTS.md",
          "app/CLAUDE.md",
        ),
      },
    },
  ],
  [
    "opencode",
    "the first name, and the lists",
    {
      from: "app",
      settings: { instructions: ["STYLE.md"] },
      files: {
        "opencode.json": { instructions: ["docs/*.md"] },
        ...marked(
          "AGENTS.md",
          "app/AGENTS.md",
          "app/CLAUDE.md",
          "../AGENTS.md",
          "STYLE.md",
          "docs/a.md",
          "docs/b.txt",
        ),
      },
    },
  ],
];

async function userOf(agent: AgentId) {
  const user = await singleAgent(ADAPTERS[agent](), DIALECTS[agent]());
  await user.exec("git", ["init", "-q"]);
  return user;
}

test.each(CASES)("%s: %s", async (agent, _what, { files, settings, from = ".", reads }) => {
  const { model, sandbox, put, run, exec, cwd } = await userOf(agent);
  for (const [name, content] of Object.entries(files)) put(name, content);
  if (settings) {
    const file = join(sandbox.home, SETTINGS[agent]);
    put(file, "");
    const before = readFileSync(file, "utf8");
    const after =
      typeof settings === "string"
        ? `${settings}\n${before}`
        : JSON.stringify({ ...JSON.parse(before || "{}"), ...settings });
    writeFileSync(file, after);
  }
  const folder = join(cwd, from);
  if (reads) {
    model.script([{ type: "tool", name: "Read", args: { file_path: join(folder, reads) } }]);
  }
  const marks = () =>
    [
      ...new Set(
        model.requests
          .splice(0)
          .at(-1)
          ?.raw.match(/MARK_\w+/g),
      ),
    ].sort();

  await exec(agent, [...ONE_SHOT[agent], "Go"], {
    cwd: folder,
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true" },
  });
  const bare = marks();
  await run({ cwd: folder });
  expect(bare.length).toBeGreaterThan(1);
  expect(marks()).toEqual(bare);
});

test.each([
  ["claude", "CLAUDE.md"],
  ["codex", "AGENTS.md"],
  ["gemini", "GEMINI.md"],
  ["opencode", "AGENTS.md"],
] as const)(
  "%s: a link out of the project is left out, with a warning, from a subfolder too",
  async (agent, name) => {
    const { model, put, run, cwd } = await userOf(agent);
    put("../secret.txt", "MARK_secret");
    put("app/file.txt", "");
    const [config = ""] = ADAPTERS[agent]().projectConfig ?? [];
    put(config, config.endsWith(".json") ? {} : "");
    symlinkSync("../secret.txt", join(cwd, name));

    const { warnings } = await run({ cwd: join(cwd, "app") });
    expect(model.requests[0]?.raw).not.toContain("MARK_secret");
    expect(warnings.join()).toContain(`${name} were left out: it leads out of the project`);
    expect(warnings.join()).toContain(`skipped ../${config}`);
  },
);
