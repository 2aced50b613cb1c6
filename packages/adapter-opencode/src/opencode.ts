import { type Adapter, type AdapterOptions, PERMISSION_MODES } from "@stitchwork/core/adapter";

import { billingOf, hasLogin, loginEnv, loginId } from "./billing.ts";
import { dataFile, mcpServerNames, startupFiles } from "./config.ts";
import { projectInstructions } from "./instructions.ts";
import { forget, open, type TakenLanes } from "./open.ts";
import { store } from "./store.ts";
import { isBuiltIn } from "./tools.ts";
import { ui } from "./ui.ts";
import { readUsage } from "./usage.ts";
import { vendorRules } from "./vendor-rules.ts";
import { readVersion } from "./version.ts";

/** The adapter for OpenCode. */
export function opencode({ id = "opencode", env }: AdapterOptions = {}): Adapter {
  const lanes: TakenLanes = new Set();
  return {
    specVersion: 1,
    id,
    env,
    vendor: "opencode",
    name: "OpenCode",
    help: { install: "npm install -g opencode-ai", login: "opencode auth login" },
    projectConfig: [
      "opencode.json",
      "opencode.jsonc",
      ".opencode/opencode.json",
      ".opencode/opencode.jsonc",
    ],
    capabilities: {
      permissions: PERMISSION_MODES,
      model: true,
      effort: true,
      systemPrompt: true,
      images: true,
      mcpServers: true,
      allowedTools: true,
      // The user's own tools may have any name, and are seldom capitalised.
      hasTool: (name) => !/^[A-Z]/.test(name) || isBuiltIn(name.toLowerCase()),
      maxTurns: true,
      asksFirst: true,
      // The answer is given as the arguments of a tool, and those are an object.
      schema: (schema) => schema.type === "object",
    },

    rules: vendorRules,
    privatePaths: (host) => [dataFile(host, "")],
    isInstalled: (host) => host.findBinary("opencode") !== undefined,
    open: (options, host) => open(options, host, lanes),
    store,
    ui,
    forget,
    projectSetup: (work, host) => ({
      instructions: projectInstructions(work.cwd, host).files,
      mcpServers: mcpServerNames(host, work),
    }),
    filesReadAtOpen: (options, host) => [
      ...startupFiles(host, options),
      dataFile(host, "auth.json"),
    ],
    readUsage,
    version: readVersion,

    autoDetected: true,
    loginEnv,
    loginId,
    async account(host, work) {
      const billing = await billingOf(host, work);
      // Free and local models need no login, so having none proves nothing.
      return hasLogin(host) ? { billing, loggedIn: true } : { billing };
    },
  };
}
