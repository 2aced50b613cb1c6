import { expect, test } from "vitest";

import { guardSource, shellSyntax, withoutGuard } from "./shell.ts";

function guarded(command, { SHELL = "", shell = "", platform = "linux", confines = false }) {
  const env = { SHELL, OPENCODE_CONFIG_CONTENT: JSON.stringify({ shell }) };
  const options = { cwd: "/", trusted: false, inheritMcpServers: true, confines };
  const source = guardSource(shellSyntax({ home: "/nowhere", env } as any, options, platform));
  const module = `${source} export default guarded(${JSON.stringify(command)});`;
  return import(`data:text/javascript,${encodeURIComponent(module)}`).then((each) => each.default);
}

test.each([
  [{}, "> a", "true; > a"],
  [{}, "ls", "ls"],
  [{ platform: "win32" }, "'' > a", "Out-Null; '' > a"],
  [{ platform: "win32", SHELL: "C:\\Git\\bin\\bash.exe" }, "> a", "true; > a"],
  [
    { platform: "win32", SHELL: "bash", shell: "C:\\Windows\\CMD.EXE" },
    "dir > a",
    "break & dir > a",
  ],
  [{ SHELL: "/usr/bin/pwsh" }, "[IO.File]::Delete('a')", "Out-Null; [IO.File]::Delete('a')"],
  [{ SHELL: "/usr/bin/pwsh", confines: true }, "> a", "true; > a"],
])("the guard is a command of the shell that runs it: %o %s", async (user, command, line) => {
  expect(await guarded(command, user)).toBe(line);
  expect(withoutGuard(line)).toBe(command);
});
