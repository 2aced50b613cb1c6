import type { Adapter } from "@stitchwork/core/adapter";

import { acp, type AcpOptions } from "./acp.ts";
import type { AcpAuth } from "./auth.ts";
import { COPILOT } from "./copilot.ts";
import { CURSOR } from "./cursor.ts";
import { KILO } from "./kilo.ts";
import { PI } from "./pi.ts";
import { QWEN } from "./qwen.ts";

/** These have been run, or their vendor says when they ask. */
const KNOWN: readonly AcpOptions[] = [CURSOR, QWEN, COPILOT, KILO, PI];

/** Nothing shows that these ask before they act. */
const UNTRIED: readonly AcpOptions[] = [
  {
    id: "antigravity",
    name: "Google Antigravity",
    command: process.platform === "win32" ? "agy_acp_server.exe" : "agy_acp_server.par",
    args: process.platform === "linux" ? ["--uid="] : [],
    projectConfig: [".agents/hooks.json", ".agents/mcp_config.json", ".agents/plugins"],
  },
  {
    id: "droid",
    name: "Factory Droid",
    command: "droid",
    args: ["exec", "--output-format", "acp"],
    projectConfig: [".factory/settings.json", ".factory/hooks.json", ".factory/mcp.json"],
  },
  {
    id: "fast-agent",
    command: "fast-agent",
    args: ["acp"],
    projectConfig: ["fastagent.config.yaml", ".fast-agent"],
  },
  { id: "grok-build", name: "Grok Build", command: "grok", args: ["agent", "stdio"] },
  {
    id: "iflow",
    name: "iFlow CLI",
    command: "iflow",
    args: ["--experimental-acp"],
    projectConfig: [".iflow/settings.json"],
  },

  { id: "kimi", name: "Kimi CLI", command: "kimi", args: ["acp"] },
  {
    id: "kiro",
    name: "Kiro CLI",
    command: "kiro-cli-chat",
    args: ["acp"],
    projectConfig: [".kiro/settings/mcp.json", ".kiro/agents", ".kiro/hooks"],
  },
  { id: "mux", name: "Mux", command: "mux", args: ["acp"] },
  { id: "openclaw", name: "OpenClaw", command: "openclaw", args: ["acp"] },

  { id: "pool", name: "Poolside", command: "pool", args: ["acp"] },
  {
    id: "qoder",
    name: "Qoder CLI",
    command: "qodercli",
    args: ["--acp"],
    projectConfig: [".qoder/settings.json", ".qoder/settings.local.json"],
  },
  { id: "trae", name: "Trae CLI", command: "traecli", args: ["acp", "serve"] },
  { id: "zeroclaw", name: "ZeroClaw", command: "zeroclaw", args: ["acp"] },
];

/** Options of {@link acpPresets}. */
export interface PresetOptions extends AcpAuth {
  /** The ids of the presets that the user has seen ask before they act. They get every mode but `approve-sandboxed`. */
  readonly vouchedFor?: readonly string[];
}

/** Adapters for well-known ACP agents. Each runs the installed binary, and joins `auto` only once enabled. */
export function acpPresets({ vouchedFor = [], ...auth }: PresetOptions = {}): Adapter[] {
  const untried = UNTRIED.map((preset): AcpOptions =>
    vouchedFor.includes(preset.id) ? preset : { ...preset, permissions: ["approve-all"] },
  );
  return [...KNOWN, ...untried].map((preset) =>
    acp({ ...preset, ...auth, optIn: true, readsUnasked: true }),
  );
}
