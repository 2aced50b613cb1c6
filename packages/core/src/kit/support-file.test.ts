import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

import { expect, test } from "vitest";

import { tempFolder } from "../../fixtures/gateway.ts";
import { supportFile } from "./support-file.ts";

test("each text has its own file, which is put right if it was changed", () => {
  const host = { env: { HOME: tempFolder() } };
  const file = supportFile(host, "policy.toml", "one");
  expect(supportFile(host, "policy.toml", "two")).not.toBe(file);

  writeFileSync(file, "changed");
  expect(supportFile(host, "policy.toml", "one")).toBe(file);
  expect(readFileSync(file, "utf8")).toBe("one");
});

test("a CLI in any folder finds it, however STITCHWORK_HOME is spelt", () => {
  const HOME = tempFolder();
  for (const STITCHWORK_HOME of ["~/own", relative(".", join(HOME, "own"))]) {
    const file = supportFile({ env: { HOME, STITCHWORK_HOME } }, "policy.toml", "one");
    expect(dirname(file)).toBe(join(HOME, "own", "support"));
  }
});
