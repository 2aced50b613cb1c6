import { expect, test } from "vitest";

import { commandOf } from "./tools.ts";

const context = {
  cwd: "/project",
  serverNames: new Map(),
  hook: { unwrap: (script) => ({ script }) },
  env: { PATH: "/home/me/.nix-profile/bin:bin", SHELL: "/home/me/zsh" },
};
const PWSH = String.raw`'C:\Program Files\PowerShell\7\pwsh.exe' -NoProfile -Command`;

test.each([
  ["/opt/local/bin/bash -lc 'cat a'", false],
  ["/nix/store/abc-bash-5.2/bin/bash -c 'cat a'", false],
  ["/home/me/.nix-profile/bin/zsh -lc 'cat a'", false],
  ["/home/me/zsh -lc 'cat a'", false],
  [`${PWSH} 'git status'`, false],
  ["/nix/store/../bin/bash -c 'cat a'", true],
  ["/project/bash -lc 'cat a'", true],
  ["bin/bash -lc 'cat a'", true],
  ["/bin/bash --rcfile a -c 'cat a'", true],
  ["/usr/bin/python3 -c 'cat a'", true],
  [`${PWSH} 'cat env:KEY'`, true],
  [`${PWSH} 'Get-Content env:KEY'`, true],
  [`${PWSH} 'Get-Content a,.env'`, true],
  [`${PWSH} 'Get-Content a; rm b'`, true],
  [`${PWSH} 'Get-Content (rm b)'`, true],
  [String.raw`${PWSH} 'Get-Content \\host\share'`, true],
])("%s is opaque: %s", (line, isOpaque) => {
  expect(commandOf(line, context).isOpaque).toBe(isOpaque);
});

test.each([
  [String.raw`Get-Content -Raw -Path src\a.ts`, "/project/web/src/a.ts"],
  ['gc "../../x" -TotalCount 5', "/x"],
  ["Get-ChildItem -Force", "/project/web"],
])("%s reads %s", (script, path) => {
  expect(commandOf(`${PWSH} '${script}'`, context, "web").action).toMatchObject({
    kind: "read",
    paths: [path],
  });
});

test("what PowerShell is to run is what the rules see", () => {
  expect(commandOf(`${PWSH} 'git push; echo $x'`, context)).toMatchObject({
    action: { title: "git push; echo $x" },
    isOpaque: true,
  });
});

test("a command with single quotes that the hook has wrapped is not for PowerShell", () => {
  const wrapping = {
    ...context,
    hook: { unwrap: () => ({ script: "echo '; rm a; '", ticket: "1" }) },
  };
  expect(
    [PWSH, "/bin/bash -lc"].map((shell) => commandOf(`${shell} x`, wrapping).isGarbled),
  ).toEqual([true, false]);
});
