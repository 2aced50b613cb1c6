import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";

import { renderSkill } from "../model/skill.ts";
import { SkillLibrary } from "./library.ts";

const AUDIT =
  "---\nname: audit\ndescription: Look\nagents: [a, b]\ntimeoutSeconds: 9\n---\nDo {{input}}\n";
const audit = { name: "audit", agents: ["a", "b"], timeoutSeconds: 9, template: "Do {{input}}" };

function setUp(files, folders = ["project/skills"]) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "skills-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, content] of Object.entries<any>(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return { root, library: new SkillLibrary(folders.map((folder) => join(root, folder))) };
}

test.each([
  ["plainly", AUDIT],
  ["with a BOM and CRLF", `\uFEFF${AUDIT.replaceAll("\n", "\r\n")}`],
  ["with empty lines and trailing spaces", `\n${AUDIT.replaceAll("\n", "  \n\n")}`],
  ["with a colon in its description", AUDIT.replace("Look", "Use when: asked")],
  ["with other letter case", AUDIT.replace("timeoutSeconds", "Timeout_Seconds")],
  ["with a list of items", AUDIT.replace("[a, b]", "\n  - A # first\n  - 'b'")],
  ["with no name", AUDIT.replace("name: audit\n", "")],
])("a skill loads when it is written %s", async (_how, text) => {
  const { library } = setUp({ "project/skills/audit.MD": text });
  expect(await library.get("Audit")).toMatchObject(audit);
});

test.each([
  ["AUDIT", "audit"],
  ['"\\x61udit"', "audit"],
  [">-\n  full\n  audit", "full audit"],
  ["'ann''s'", "ann's"],
])("a skill in a file of another name is found by the name %j", async (written, name) => {
  const text = AUDIT.replace("audit", written);
  const { library } = setUp({ "project/skills/other.md": text });
  expect((await library.get(name)).template).toBe(audit.template);
});

test("an Agent Skills folder loads, and says where its other files are", async () => {
  const { root, library } = setUp({
    "project/skills/pdf/SKILL.md":
      '---\nname: pdf\ndescription: >\n  Two\n  lines\nmetadata:\n  agents: "a, b"\n  timeoutSeconds: "9"\n---\nRun fill.py\n---\nEnd',
    "project/skills/pdf/fill.py": "",
  });
  const skill = await library.get("pdf");
  expect(skill).toMatchObject({ description: "Two lines", agents: ["a", "b"], timeoutSeconds: 9 });
  expect(skill.template).toContain(join(root, "project/skills/pdf"));
  expect(skill.template).toContain("Run fill.py\n---\nEnd");
});

test.each([
  ["Just text", "no front matter"],
  ["---\nname: x\n", "never ends"],
  ["---\nname: explain\n---\nText", "description: add one"],
  ["---\ndescription: d\n---\n", "no prompt"],
  ["---\ndescription: d\nagents: [a\n---\nText", "not YAML"],
  ["---\ndescription: d\ntimeoutSeconds: soon\n---\nText", "timeoutSeconds: give a number"],
  [Buffer.from(`\uFEFF${AUDIT}`, "utf16le"), "not UTF-8"],
  [AUDIT.padEnd(300_000), "over 256 KiB"],
])("broken file %# is reported, and no other skill runs in its place", async (text, reason) => {
  const { library } = setUp({ "project/skills/explain.md": text });
  expect((await library.list()).skipped).toMatchObject([
    { reason: expect.stringContaining(reason) },
  ]);
  await expect(library.get("explain")).rejects.toThrow(reason);
});

test("the first of two names wins, and an unknown name lists what exists", async () => {
  const files = { "a/audit.md": AUDIT, "b/audit.md": AUDIT, "b/README.md": "About" };
  const { root, library } = setUp(files, ["a", "b", "missing"]);
  expect((await library.list()).skipped).toEqual([
    { file: join(root, "b/audit.md"), reason: `${join(root, "a/audit.md")} has the same name` },
  ]);
  await expect(library.get("nope")).rejects.toMatchObject({
    code: "SKILL_NOT_FOUND",
    message: expect.stringContaining("audit, code-review, explain"),
  });
});

test("an edit and a removal are seen at once", async () => {
  const { root, library } = setUp({ "project/skills/audit.md": AUDIT });
  await library.list();
  writeFileSync(join(root, "project/skills/audit.md"), `${AUDIT}More`);
  expect((await library.get("audit")).template).toContain("More");
  rmSync(join(root, "project/skills/audit.md"));
  await expect(library.get("audit")).rejects.toThrow("no skill");
});

test("links work inside the project, and leak nothing from outside it", async () => {
  const { root, library } = setUp(
    {
      "private/SKILL.md": AUDIT.replace("Look", "secret"),
      "project/docs/own.md": AUDIT,
      "project/skills/.keep": "",
      "project/.agents/.keep": "",
    },
    ["project/.agents/skills", "project/skills"],
  );
  symlinkSync(join(root, "private"), join(root, "project/.agents/skills"));
  symlinkSync(join(root, "private"), join(root, "project/skills/folder"));
  symlinkSync(join(root, "private/SKILL.md"), join(root, "project/skills/file.md"));
  symlinkSync("../docs/own.md", join(root, "project/skills/own.md"));

  const list = await library.list();
  expect(JSON.stringify(list)).not.toContain("secret");
  expect(list.skipped).toHaveLength(3);
  expect(list.skills[0]).toMatchObject(audit);
});

test("the input arrives as it is, with or without a placeholder", async () => {
  const skill = (template) => ({ name: "s", description: "d", agents: [], template });
  const inputs = fc.string().map((text) => `$& {{input}} ${text}`);
  await fc.assert(
    fc.property(inputs, (input) => {
      expect(renderSkill(skill("{{input}}|{{ input }}"), input)).toBe(`${input}|${input}`);
      expect(renderSkill(skill("Do"), input)).toBe(`Do\n\n${input}`);
    }),
  );
});
