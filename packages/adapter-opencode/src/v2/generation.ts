import { setTimeout as sleep } from "node:timers/promises";

import type { ConversationOptions } from "@stitchwork/core/adapter";

import { definedAgents, inlineConfig, mcpServerNames, type PermissionRule } from "../config.ts";
import type { Generation, McpStatus, Place, SessionSetup } from "../generation.ts";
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
import { permissionFor, toolPrefix } from "../tools.ts";
import type { Agent, ModelRef, SessionEvent } from "./api.ts";
import { type Brief, NO_CODE_MODE, pluginAddress, requirePlugin } from "./plugin.ts";
import { Turn } from "./turn.ts";

/** The built-in tools that ask before they act. The model gets no other. */
const ASKING_TOOLS = [
  "read",
  "glob",
  "grep",
  "skill",
  "edit",
  "write",
  "patch",
  "shell",
  "webfetch",
  "websearch",
  "question",
  "todowrite",
  "subagent",
];

/** A later config replaces a server's whole entry, which must be valid. */
const TURNED_OFF = { type: "local", command: ["true"], disabled: true };
const POLL_MS = 25;

const wire: Wire = {
  base: "/api",
  directoryKey: "location[directory]",
  paths: { version: "/info", events: "/event" },
  warmUps: [],
  unload: "DELETE /debug/location",
  address(message) {
    const event = message as SessionEvent;
    if (event.type === "form.created") return [event.data.form.sessionID, event];
    const parent = event.type === "session.created" ? event.data.parentID : undefined;
    return [parent ?? event.data?.sessionID, event];
  },
};

/** OpenCode 2. */
export const v2: Generation = {
  wire,
  // A private server that ends with its stdin, and keeps its password from the commands it runs.
  serveArgs: ["--stdio"],

  configEnv(host, options) {
    const { mcp, plugins = [] } = inlineConfig(host);
    const inherited = options.inheritMcpServers ? [] : mcpServerNames(host, options);
    const turnedOff = Object.fromEntries(inherited.map((name) => [name, TURNED_OFF]));
    return {
      // These come before the variables of OpenCode 1.
      OPENCODE_PASSWORD: undefined,
      ...(!options.trusted && { OPENCODE_CONFIG_PROJECT_DISABLE: "1" }),
      ...serverEnv(host, options, {
        mcp: { ...mcp, servers: { ...mcp?.servers, ...turnedOff } },
        plugins: [...plugins, pluginAddress(host, shellSyntax(host, options))],
        snapshots: false,
        // It would go on calling the model after the turn, to keep its cache.
        warming: false,
      }),
    };
  },

  async connectServers({ call, options }) {
    // The user's own servers come with the plugins.
    await requirePlugin(call);
    await Promise.all(
      options.mcpServers.map((server) =>
        call(`PUT ${mcpPath(server.name)}`, { config: mcpConfigOf(server) }),
      ),
    );
    return settledServers(call);
  },

  disconnectServer: (call, name) => call(`DELETE ${mcpPath(name)}`),

  async variantsOf(call, model) {
    const [provider, name] = splitModel(model);
    const { data } = await call<{ data: (ModelRef & { variants: { id: string }[] })[] }>(
      "GET /model",
    );
    const found = data.find(({ providerID, id }) => providerID === provider && id === name);
    return found?.variants.map(({ id }) => id) ?? [];
  },

  async openSession(place, setup) {
    const { server, call, options } = place;
    const id = await openSession(place, setup);
    return {
      id,
      newTurn: (context, instructions) =>
        new Turn({ ...setup, id, server, call }, context, async () => {
          // OpenCode reloads its plugins when its config changes.
          await requirePlugin(call);
          const stitchwork = { ...briefOf(options, setup), instructions };
          await call(`PATCH ${sessionPath(id)}`, { metadata: { stitchwork } });
        }),
    };
  },
};

function mcpPath(name: string): string {
  return `/experimental/mcp/${encodeURIComponent(name)}`;
}

/** OpenCode itself gives up on a server that does not start. */
async function settledServers(call: Call): Promise<McpStatus> {
  for (;;) {
    const { data } = await call<{ data: { name: string; status: McpStatus[string] }[] }>(
      "GET /mcp",
    );
    if (data.every(({ status }) => status.status !== "pending")) {
      return Object.fromEntries(data.map(({ name, status }) => [name, status]));
    }
    await sleep(POLL_MS);
  }
}

async function openSession({ call, options, host }: Place, setup: SessionSetup): Promise<string> {
  const { data: agents } = await call<{ data: Agent[] }>("GET /agent");
  const named = agents.map((each) => ({ ...each, name: each.id }));
  const agent = defaultAgent(named, definedAgents(host, options));
  const permissions = rulesFor(agent);
  const model = modelOf(setup);
  const { resume, cwd: directory } = options;
  if (!resume) {
    const fresh = { title: TITLE, agent: agent?.id, model, permissions, location: { directory } };
    return (await call<{ data: { id: string } }>("POST /session", fresh)).data.id;
  }
  await findSession(call, resume);
  await call(`PATCH ${sessionPath(resume)}`, { permissions });
  if (model) await call(`POST ${sessionPath(resume)}/model`, { model });
  return resume;
}

/** The user's own service may take up a turn that was killed. It has no plugin, and must still ask. */
function rulesFor(agent: Agent | undefined): PermissionRule[] {
  const asking = (agent?.permissions ?? []).map((rule): PermissionRule =>
    rule.effect === "allow" ? { ...rule, effect: "ask" } : rule,
  );
  return [...asking, NO_CODE_MODE];
}

function modelOf({ model, variant }: SessionSetup): object | undefined {
  if (!model) return undefined;
  const [plain = "", named] = model.split("#");
  const [providerID, id] = splitModel(plain);
  return { providerID, id, variant: variant ?? named };
}

function briefOf(options: ConversationOptions, { mcpServers }: SessionSetup): Brief {
  const { allowedTools, inheritMcpServers, schema } = options;
  const given = mcpServers.filter((name) => options.mcpServers.some((each) => each.name === name));
  const inherited = inheritMcpServers ? mcpServers.map(toolPrefix) : [];
  const allowed = allowedTools?.map((tool) => permissionFor(tool.toLowerCase()));
  const format =
    schema && `Give your final answer as JSON alone, in this schema: ${JSON.stringify(schema)}`;
  return {
    tools: [
      ...ASKING_TOOLS.filter((tool) => allowed?.includes(permissionFor(tool)) ?? true),
      ...(allowedTools ?? []).filter((tool) => inherited.some((each) => tool.startsWith(each))),
    ],
    prefixes: [...given.map(toolPrefix), ...(allowedTools ? [] : inherited)],
    system: [addedPrompt(options), format].filter(Boolean).join("\n\n"),
  };
}
