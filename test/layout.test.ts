// The layout of docs/architecture.md. Imports of types count like any other.
import { globSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";

import { expect, test } from "vitest";

const PACKAGES = join(import.meta.dirname, "../packages");
/** Each imports only from those before it. The files at the top come last but for `testing`. */
const ORDER =
  "base model process adapter kit ledger router skills journal workspace permissions agents turn sessions takeover . testing".split(
    " ",
  );

/** For each source file of a package, what it imports: files by their path, and the rest by name. */
function importsIn(name) {
  const cwd = join(PACKAGES, name, "src");
  const files = globSync("**/*.ts", { cwd }).filter((file) => !file.endsWith(".test.ts"));
  return new Map(
    files.map((file) => {
      const found = readFileSync(join(cwd, file), "utf8").matchAll(
        /\b(?:from |import\(?\s*)"([^"\s]+)"[;)]/g,
      );
      const resolved = [...found].map(([, path]) =>
        path.startsWith(".") ? posix.join(posix.dirname(file), path) : path,
      );
      return [file, resolved];
    }),
  );
}

const folderOf = (file) => (file.includes("/") ? file.split("/")[0] : ".");

function againstOrder(graph) {
  const rank = (file) => ORDER.indexOf(folderOf(file));
  return [...graph].flatMap(([file, imports]) =>
    imports
      .filter((path) => graph.has(path) && (rank(file) < 0 || rank(path) > rank(file)))
      .map((path) => `${file} -> ${path}`),
  );
}

function reachedFrom(graph, file) {
  const reached = new Set(graph.get(file));
  for (const each of reached) for (const next of graph.get(each) ?? []) reached.add(next);
  return reached;
}

const core = importsIn("core");
const outsideOf = (file) => [...reachedFrom(core, file)].filter((path) => !core.has(path));

test("each folder of core imports only from those above it", () => {
  expect(againstOrder(core)).toEqual([]);
  const broken = new Map([...core, ["base/time.ts", ["model/events.ts"]]]);
  expect(againstOrder(broken)).toEqual(["base/time.ts -> model/events.ts"]);
});

test.each(readdirSync(PACKAGES))("no files of %s import each other in a circle", (name) => {
  const graph = importsIn(name);
  expect([...graph.keys()].filter((file) => reachedFrom(graph, file).has(file))).toEqual([]);
});

test("base loads no library, and the transcript not even Node", () => {
  expect(outsideOf("base/index.ts").filter((name) => !name.startsWith("node:"))).toEqual([]);
  expect(outsideOf("model/transcript.ts")).toEqual([]);
});
