// Every ```ts block in the docs compiles by itself, against the real types.
import { spawnSync } from "node:child_process";
import { globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { expect, onTestFinished, test } from "vitest";

const ROOT = join(import.meta.dirname, "..");
const BLOCK = /^ *```(?:ts|typescript)\b.*\r?\n([^]*?)^ *```/gm;

/** A module for each block, with every line at the number that it has on its page. */
function modulesOf(page, text) {
  return [...text.matchAll(BLOCK)].map(({ 1: code, index }) => {
    const line = text.slice(0, index).split("\n").length;
    return { name: `${page}.${line}.mts`, code: "\n".repeat(line) + code };
  });
}

function typeErrors(modules) {
  // Inside the checkout, so that imports resolve. The other tools pass over this folder.
  const folder = mkdtempSync(join(ROOT, ".doc-blocks-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const { name, code } of modules) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), code);
  }
  const project = { extends: "../tsconfig.json", include: [], files: modules.map((m) => m.name) };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(project));

  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { status, stdout, stderr } = spawnSync(process.execPath, [tsc], {
    cwd: folder,
    encoding: "utf8",
  });
  const errors = `${stdout}${stderr}`.replaceAll(/\.\d+\.mts\((\d+),\d+\)/g, ":$1");
  return { status, errors };
}

test("the code in the docs type-checks", { timeout: 120_000 }, () => {
  const pages = globSync(["README.md", "{docs,examples}/**/*.md", "packages/*/README.md"], {
    cwd: ROOT,
  });
  const modules = pages.flatMap((page) => modulesOf(page, readFileSync(join(ROOT, page), "utf8")));
  expect(modules.length).toBeGreaterThan(0);
  expect(typeErrors(modules)).toEqual({ status: 0, errors: "" });
});

test("a wrong block is reported with its page and line", { timeout: 120_000 }, () => {
  const page = '# Title\n\n```ts\nimport { nothing } from "@stitchwork/core/base";\n```\n';
  expect(typeErrors(modulesOf("page.md", page)).errors).toMatch(/^page\.md:4: .*'nothing'/);
});
