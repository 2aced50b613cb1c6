import { expect, test } from "vitest";

import { readVersion } from "./version.ts";

function installed(stdout, env = {}, exitCode = 0): any {
  const probe = async () => ({ stdout, exitCode, stderr: "broken" });
  return { env, settings: {}, requireBinary: () => process.execPath, probe };
}

test.each([
  ["1.18.33\n", {}, "1.18.33"],
  ["opencode v2.2.5\n", { OPENCODE_PURE: "1" }, "2.2.5"],
])("%j is driven", async (printed, env, version) => {
  expect(await readVersion(installed(printed, env))).toBe(version);
});

test.each([
  [installed("1.18.32"), "Update it to 1.18.33"],
  [installed("opencode v2.1.9"), "Update it to 2.2.5"],
  [installed("opencode v3.0.0"), "cannot drive OpenCode 3.0.0"],
  [installed("1.19.6", { OPENCODE_PURE: "1" }), "Unset OPENCODE_PURE"],
  [installed("", {}, 1), "broken"],
])("what a run would refuse has no version for doctor to tick: %#", async (host, problem) => {
  await expect(readVersion(host)).rejects.toThrow(problem);
});
