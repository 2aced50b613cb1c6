// A CLI that is too old is named as such, whether it cannot start or gets as far as its handshake.
import { chmodSync } from "node:fs";

import { expect, test } from "vitest";

import { Workspace } from "../packages/cli/fixtures/workspace.ts";

const answers = (result) =>
  `process.stdin.once("data", () => console.log('${JSON.stringify({ id: 1, result })}'));`;

const serves = `
  const server = require("node:http").createServer((_, response) => response.end('{"version":"0.1.2"}'));
  server.listen(0, "127.0.0.1", () => console.log("listening on http://127.0.0.1:" + server.address().port));`;

const CANNOT_START = 'console.error("unknown option"); process.exit(2);';

test.each([
  ["codex", "cannot start", "0.160.0", CANNOT_START],
  ["codex", "starts", "0.160.0", answers({ userAgent: "stitchwork/0.1.2 (Linux 6.1.0)" })],
  ["claude", "cannot start", "2.1.287", CANNOT_START],
  ["gemini", "cannot start", "0.61.0", CANNOT_START],
  ["gemini", "starts", "0.61.0", answers({ protocolVersion: 1, agentInfo: { version: "0.1.2" } })],
  ["gemini", "states no version", "0.61.0", answers({ protocolVersion: 1 })],
  ["opencode", "cannot start", "1.18.33", CANNOT_START],
  ["opencode", "starts", "1.18.33", serves],
])("an old %s that %s is told to update to %s", async (agent, _, minimum, behaviour) => {
  const user = new Workspace({ agents: { [agent]: { binary: "../old.cjs" } } });
  const program = `#!${process.execPath}
    if (process.argv.includes("--version")) console.log("0.1.2");
    else if (!process.argv.includes("status")) { ${behaviour} }`;
  chmodSync(user.write("../home/old.cjs", program), 0o755);

  const advice = `0.1.2 is too old. Update it to ${minimum} or later.`;
  const run = await user.run(["run", "--agent", agent, "Go"]);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining(advice) });
  expect((await user.run(["doctor"])).stdout).toContain(advice);
});
