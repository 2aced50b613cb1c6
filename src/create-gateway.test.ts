import { expect, onTestFinished, test } from "vitest";

import { ECHO_AGENT, Workspace } from "../packages/cli/fixtures/workspace.ts";
import { createGateway, loadConfig } from "./index.ts";

const ADAPTER = `export default ({ id }) => ({
  id,
  capabilities: { permissions: ["approve-reads"] },
  isInstalled: () => true,
  account: async () => ({ billing: "unknown" }),
  open: async () => ({ prompt: async (_, turn) => (turn.emit({ type: "text", text: "mine" }), {}) }),
});`;

function open(options) {
  const gateway = createGateway(options);
  onTestFinished(() => gateway.close());
  return gateway;
}

test("the user's config may name an adapter, and the ledger is shared with the command", async () => {
  const space = new Workspace({ agents: { mine: { adapter: "my-adapter" } } });
  const folder = "../home/.stitchwork/node_modules/my-adapter";
  space.write(`${folder}/package.json`, { type: "module", exports: { import: "./main.js" } });
  space.write(`${folder}/main.js`, ADAPTER);

  const gateway = open({ cwd: space.cwd, env: space.env });
  expect(await gateway.run({ prompt: "hi" })).toMatchObject({ agent: "mine", output: "mine" });
  expect(await space.json("runs")).toMatchObject({ runs: [{ agent: "mine" }] });
});

test("options merge with the user's config, and only loadConfig adds the project's", () => {
  const space = new Workspace({ agents: { echo: { ...ECHO_AGENT, limits: { requests: 3 } } } });
  space.write("stitchwork.config.json", { timeoutSeconds: 5, ledgerPath: "x.db" });
  const source = { cwd: space.cwd, env: space.env };

  expect(open({ ...source, agents: { echo: { model: "m" } } }).settings).toMatchObject({
    idleSeconds: 600,
    agents: { echo: { model: "m", limits: { requests: 3 } } },
  });
  const notices: string[] = [];
  const options = loadConfig({ ...source, onNotice: (notice) => notices.push(notice) });
  expect(open(options).settings.timeoutSeconds).toBe(5);
  expect(notices).toEqual([expect.stringContaining("ledgerPath")]);
});
