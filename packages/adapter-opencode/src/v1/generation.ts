import { isDeepStrictEqual } from "node:util";

import { addressOf, type Prompt } from "@stitchwork/core/adapter";

import {
  definedAgents,
  inlineConfig,
  mcpServerNames,
  parseConfig,
  refuseUntrustedPlugins,
} from "../config.ts";
import type { Generation, McpStatus } from "../generation.ts";
import { serverEnv } from "../server-config.ts";
import type { Call, Wire } from "../server.ts";
import {
  addedPrompt,
  defaultAgent,
  findSession,
  mcpConfigOf,
  sessionPath,
  splitModel,
  TITLE,
} from "../sessions.ts";
import { shellSyntax } from "../shell.ts";
import type { Agent, Rule, Session, SessionEvent } from "./api.ts";
import { GUARD_ENV, pluginAddress } from "./plugin.ts";
import { ASK_MARKER, sessionRules } from "./rules.ts";
import { Turn } from "./turn.ts";

interface ListedProvider {
  readonly id: string;
  readonly models: Readonly<Record<string, { readonly variants?: object }>>;
}

const wire: Wire = {
  base: "",
  directoryKey: "directory",
  paths: { version: "/global/health", events: "/global/event" },
  // Inside a turn, loading these is slow to abort, and an abort can cut short a load that later
  // turns depend on.
  warmUps: ["/config/providers", "/experimental/tool/ids", "/skill", "/api/reference"],
  unload: "POST /instance/dispose",
  address({ payload }) {
    const event = payload as SessionEvent | undefined;
    if (!event?.properties) return [undefined, event];
    const parent = event.type === "session.created" ? event.properties.info.parentID : undefined;
    return [parent ?? event.properties.sessionID, event];
  },
};

/** OpenCode 1. */
export const v1: Generation = {
  wire,
  serveArgs: [],
  refuseProject: refuseUntrustedPlugins,

  configEnv(host, options) {
    const inline = inlineConfig(host);
    const inherited = options.inheritMcpServers ? [] : mcpServerNames(host, options);
    const turnedOff = inherited.map((name) => [name, { enabled: false }] as const);
    // A session's rules do not reach its subagents. This rule does.
    const permission = { ...parseConfig(host.env.OPENCODE_PERMISSION), [ASK_MARKER]: "ask" };
    return {
      ...GUARD_ENV,
      OPENCODE_PERMISSION: JSON.stringify(permission),
      ...serverEnv(host, options, {
        mcp: { ...inline.mcp, ...Object.fromEntries(turnedOff) },
        plugin: [...(inline.plugin ?? []), pluginAddress(host, shellSyntax(host, options))],
        experimental: { ...inline.experimental, continue_loop_on_deny: true },
        // Snapshots copy the project at every step, for an undo that only OpenCode's own screen has.
        snapshot: false,
      }),
    };
  },

  async connectServers({ call, options }) {
    await Promise.all(
      options.mcpServers.map((server) =>
        call("POST /mcp", { name: server.name, config: mcpConfigOf(server) }),
      ),
    );
    return call<McpStatus>("GET /mcp");
  },

  disconnectServer: (call, name) => call(`POST /mcp/${name}/disconnect`),

  async variantsOf(call, model) {
    const [provider, name] = splitModel(model);
    const { providers } = await call<{ providers: ListedProvider[] }>("GET /config/providers");
    return Object.keys(providers.find(({ id }) => id === provider)?.models[name]?.variants ?? {});
  },

  async openSession({ server, call, options, host }, setup) {
    const agents = await call<Agent[]>("GET /agent");
    const agent = defaultAgent(agents, definedAgents(host, options));
    const rules = sessionRules(agent, agents, setup.mcpServers, options);
    const id = await openSession(call, rules, options.resume);
    const [providerID, modelID] = splitModel(options.model ?? "");
    return {
      id,
      newTurn: (context, instructions) =>
        new Turn({ ...setup, id, server, call }, context, (prompt) => ({
          agent: agent?.name,
          variant: setup.variant,
          parts: partsOf(prompt),
          model: options.model && { providerID, modelID },
          system: [instructions, addedPrompt(options)].filter(Boolean).join("\n\n") || undefined,
          format: options.schema && { type: "json_schema", schema: options.schema },
        })),
    };
  },
};

function partsOf({ text, attachments }: Prompt): object[] {
  const images = attachments.map((image) => ({
    type: "file",
    mime: image.mediaType,
    filename: image.name,
    url: addressOf(image),
  }));
  return [{ type: "text", text }, ...images];
}

async function openSession(call: Call, permission: Rule[], resume?: string): Promise<string> {
  if (!resume) return (await call<Session>("POST /session", { title: TITLE, permission })).id;
  const session = await findSession<Session>(call, resume);
  // New rules are added to the old ones, and so override them.
  const isCurrent = isDeepStrictEqual(session.permission?.slice(-permission.length), permission);
  if (!isCurrent) await call(`PATCH ${sessionPath(resume)}`, { permission });
  return resume;
}
