import { expect, test } from "vitest";

import { tempFolder } from "../../core/fixtures/gateway.ts";
import { seatbeltLine } from "./seatbelt.ts";

// It shows only that the profile names the right paths. Nothing here runs it.
test("the macOS profile has the folders, the protected paths and the denied ones", () => {
  const [cwd, HOME, temp] = [tempFolder(), tempFolder(), tempFolder()];
  const paths = {
    readable: [cwd],
    writable: [cwd],
    readOnly: [`${cwd}/.git`],
    reserved: [`${cwd}/.codex`],
    logins: [],
    denied: [`${cwd}/keys`],
  };
  const line = seatbeltLine(
    { level: "write", env: { HOME }, temp, allowDomains: [], allowEnv: [], ...paths },
    [],
    undefined,
  );
  const rulesFor = (start) =>
    line
      .split(/\n(?=\()/)
      .filter((rule) => rule.startsWith(start))
      .join();
  expect(line).toContain("sandbox-exec");
  expect(rulesFor("(allow file-write*")).toContain(`"${cwd}"`);
  for (const name of [".git", ".codex"]) {
    expect(rulesFor("(deny file-write*")).toContain(`"${cwd}/${name}"`);
  }
  expect(rulesFor("(deny file-read*")).toContain(`"${cwd}/keys"`);
  expect(line).not.toContain("(allow network*)");
});
