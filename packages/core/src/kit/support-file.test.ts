import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

import { expect, onTestFinished, test, vi } from "vitest";

import { tempFolder } from "../../fixtures/gateway.ts";
import { remember, supportFile } from "./support-file.ts";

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

test("an answer is remembered until its file, its key or its time has changed", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const host = { env: { HOME: tempFolder() } };
  const file = join(host.env.HOME, "auth.json");
  let asked = 0;
  const answer = (key, question?) =>
    remember(host, [file], async () => String(++asked), { key, question, maxAgeMs: 600_000 });

  expect([await answer("a"), await answer("a", "other"), await answer("a")]).toEqual([
    "1",
    "2",
    "1",
  ]);
  writeFileSync(file, "{}");
  expect([await answer("a"), await answer("b"), await answer("b")]).toEqual(["3", "4", "4"]);
  vi.setSystemTime(Date.now() + 1_200_000);
  expect(await answer("b")).toBe("5");
});

test("a home that cannot be written costs only the memory", async () => {
  const HOME = join(tempFolder(), "file");
  writeFileSync(HOME, "");
  expect(await remember({ env: { HOME } }, [], async () => "yes")).toBe("yes");
});
