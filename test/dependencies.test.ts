// Each manifest lists exactly the packages that its source imports.
import { globSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "..");
const PACKAGE_IMPORT = /\b(?:from |import\(?\s*)"(?!node:)((?:@[\w-]+\/)?\w[\w.-]*)[^"\s]*"[;)]/g;
/** The build puts the finished page in the place of this module. */
const BUILD_ONLY = "bundle-page.ts";

/** It gives types that no published declaration names. */
const TYPES_ONLY = "@opencode-ai/sdk";

const isOurs = (name) => name.startsWith("@stitchwork/");

function importsOf(folder) {
  const sources = globSync("src/**/*.ts", { cwd: join(ROOT, folder) })
    .filter((file) => !file.endsWith(".test.ts") && !file.endsWith(BUILD_ONLY))
    .map((file) => readFileSync(join(ROOT, folder, file), "utf8"));
  return sources
    .flatMap((source) => [...source.matchAll(PACKAGE_IMPORT)].map(([, name]) => name))
    .filter((name) => name !== TYPES_ONLY);
}

/** The umbrella holds a copy of our packages, and so needs what they need. */
function bundledImportsOf(folder) {
  return [...new Set(importsOf(folder))].flatMap((name) =>
    isOurs(name) ? bundledImportsOf(name.replace("@stitchwork", "packages")) : name,
  );
}

function dependenciesOf(folder) {
  const manifest = JSON.parse(readFileSync(join(ROOT, folder, "package.json"), "utf8"));
  return { ...manifest.dependencies, ...manifest.peerDependencies };
}

const packages = readdirSync(join(ROOT, "packages")).map((name) => `packages/${name}`);

test.each(packages)("%s", (folder) => {
  expect(new Set(Object.keys(dependenciesOf(folder)))).toEqual(new Set(importsOf(folder)));
});

test("the umbrella, at the same versions", () => {
  const umbrella = dependenciesOf(".");
  expect(new Set(Object.keys(umbrella))).toEqual(new Set(bundledImportsOf(".")));
  for (const folder of packages) {
    const shared = Object.entries(dependenciesOf(folder)).filter(([name]) => name in umbrella);
    expect(umbrella, folder).toMatchObject(Object.fromEntries(shared));
  }
});
