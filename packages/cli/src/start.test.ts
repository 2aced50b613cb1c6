import { execFileSync } from "node:child_process";
import { globSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder } from "../../core/fixtures/gateway.ts";

const START = JSON.stringify(join(import.meta.dirname, "start.ts"));

function setUp(variables = {}) {
  const [folder, cache] = [tempFolder(), tempFolder()];
  const build = (word) =>
    writeFileSync(join(folder, "main.js"), `console.log("${word}", require("./part.js").sep)`);
  writeFileSync(join(folder, "part.js"), 'exports.sep = require("node:path").posix.sep');
  build("one");
  const program = `require(${START}).start(${JSON.stringify(folder)})`;
  const env = { NODE_COMPILE_CACHE: cache, NODE_NO_WARNINGS: "1", ...variables };
  const run = (...args) =>
    execFileSync(process.execPath, ["-e", program, "stitchwork", ...args], { env }).toString();
  const files = () => globSync("*/stitchwork-*", { cwd: cache }).map((name) => join(cache, name));
  return { build, run, files };
}

test("the cache is written once, is private, and holds no argument", () => {
  const { run, files } = setUp();
  expect(run("run", "aardvark")).toBe("one /\n");
  const [file] = files();
  const { ino, mode } = statSync(file);
  expect(run("run", "zebra")).toBe("one /\n");
  expect([files(), statSync(file).ino, mode & 0o077]).toEqual([[file], ino, 0]);
  expect(file + readFileSync(file, "latin1")).not.toContain("aardvark");
});

test("a new build of the same length runs its own code", () => {
  const { build, run } = setUp();
  run("run");
  build("two");
  expect(run("run")).toBe("two /\n");
});

test.each([0, 0.1, 0.6, 0.99])("a cache that is cut to %d of its size is replaced", (share) => {
  const { run, files } = setUp();
  run("run");
  const [file] = files();
  const left = Math.floor(statSync(file).size * share);
  truncateSync(file, left);
  expect(run("run")).toBe("one /\n");
  expect(statSync(file).size).toBeGreaterThan(left);
});

test("Node's own switch turns it off", () => {
  const { run, files } = setUp({ NODE_DISABLE_COMPILE_CACHE: "1" });
  expect([run("run"), files()]).toEqual(["one /\n", []]);
});
