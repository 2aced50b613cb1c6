import type { Adapter } from "@stitchwork/core/adapter";

import { acp, type AcpOptions } from "./acp.ts";
import type { AcpAuth } from "./auth.ts";
import { CURSOR } from "./cursor.ts";
import { QWEN } from "./qwen.ts";

const PRESETS: readonly AcpOptions[] = [
  CURSOR,
  QWEN,
  {
    id: "copilot",
    name: "GitHub Copilot CLI",
    command: "copilot",
    args: ["--acp", "--stdio"],
    projectConfig: [".github/hooks", ".mcp.json"],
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
  {
    id: "kilocode",
    name: "Kilo Code",
    command: "kilocode",
    args: ["acp"],
    projectConfig: ["kilo.json", "kilo.jsonc", ".kilo", ".kilocode/mcp.json"],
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
  // Pi has no permission prompts.
  {
    id: "pi",
    name: "Pi",
    command: "pi-acp",
    permissions: ["approve-all"],
    projectConfig: [".pi/settings.json", ".pi/extensions"],
  },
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

/** Adapters for well-known ACP agents. Each runs the installed binary, and joins `auto` only once enabled. */
export function acpPresets(options: AcpAuth = {}): Adapter[] {
  return PRESETS.map((preset) => acp({ ...preset, ...options, optIn: true }));
}
