// The protocol's methods. Each finds its thread, and leaves the work to that.
import { randomUUID } from "node:crypto";
import { isAbsolute } from "node:path";

import {
  agent,
  type AgentApp,
  type AgentContext,
  type ClientCapabilities,
  type NewSessionResponse,
  PROTOCOL_VERSION,
  RequestError,
  type ResumeSessionRequest,
} from "@agentclientprotocol/sdk";
import type { Gateway, SessionSettings } from "@stitchwork/core";
import { messageOf, StitchworkError } from "@stitchwork/core/base";

import { Editor } from "./editor.ts";
import { inputOf, mcpServersOf } from "./input.ts";
import { findThread, listThreads } from "./stored-threads.ts";
import { Thread } from "./thread.ts";

const CODES = { invalidParams: -32602, internal: -32603, notFound: -32002 };

/** One gateway, or a function that gives the gateway of a folder. A list may name no folder. */
export type GatewaySource = Gateway | ((cwd: string | undefined) => Gateway);

/** How the agent presents itself, and what its sessions start from. */
export interface AcpAgentOptions {
  /** The version that clients are told. */
  readonly version?: string;
  /** The settings of a new session in a folder, before the client has chosen any. */
  readonly defaults?: (cwd: string) => SessionSettings;
}

/**
 * A gateway as one ACP agent, for one client to connect to. It closes no gateway.
 *
 * @example
 * await createAcpAgent(gateway).connect(ndJsonStream(output, input)).closed;
 */
export function createAcpAgent(
  gateways: GatewaySource,
  { version = "0.0.0", defaults }: AcpAgentOptions = {},
): AgentApp {
  const threads = new Map<string, Thread>();
  let capabilities: ClientCapabilities = {};

  function gatewayFor(cwd: string | undefined): Gateway {
    if (cwd !== undefined && !isAbsolute(cwd)) {
      throw new StitchworkError("INVALID_ARGUMENT", `Give cwd as an absolute path, not ${cwd}.`);
    }
    return typeof gateways === "function" ? gateways(cwd) : gateways;
  }

  function threadOf({ sessionId }: { sessionId: string }): Thread {
    const thread = threads.get(sessionId);
    if (thread) return thread;
    const message = `The session ${sessionId} is not open. Load it, or start a new one.`;
    throw new StitchworkError("SESSION_NOT_FOUND", message);
  }

  async function open(
    client: AgentContext,
    request: Omit<ResumeSessionRequest, "sessionId"> & { sessionId?: string },
  ): Promise<Thread> {
    const { sessionId, cwd, additionalDirectories: addDirs, mcpServers = [] } = request;
    const gateway = gatewayFor(cwd);
    const id = sessionId ?? randomUUID();
    const own = defaults?.(cwd);
    const settings = {
      ...own,
      cwd,
      addDirs: [...(own?.addDirs ?? []), ...(addDirs ?? [])],
      mcpServers: [...(own?.mcpServers ?? []), ...mcpServersOf(mcpServers)],
    };
    const stored = sessionId === undefined ? undefined : findThread(gateway, id, cwd);
    // One that has had no prompt is in no journal.
    if (sessionId !== undefined && !stored && !threads.has(id)) {
      const message = `The history of ${cwd} has no session ${id}. Start a new one.`;
      throw new StitchworkError("SESSION_NOT_FOUND", message);
    }

    const editor = new Editor(client, id, capabilities);
    const thread = await Thread.open({ id, gateway, editor, settings, stored });
    threads.get(id)?.cancel();
    threads.set(id, thread);
    return thread;
  }

  return agent({ name: "stitchwork" })
    .onConnect(({ signal }) => {
      signal.addEventListener("abort", () => threads.forEach((thread) => thread.cancel()));
    })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.clientCapabilities ?? {};
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: "stitchwork", title: "Stitchwork", version },
        // Each agent keeps its own login.
        authMethods: [],
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { image: true, embeddedContext: true },
          mcpCapabilities: { http: true, sse: true },
          sessionCapabilities: { list: {}, resume: {}, close: {}, additionalDirectories: {} },
        },
      };
    })
    .onRequest("session/new", ({ client, params }) =>
      answer(async (): Promise<NewSessionResponse> => {
        const thread = await open(client, params);
        return { sessionId: thread.id, ...thread.controls };
      }),
    )
    .onRequest("session/load", ({ client, params }) =>
      answer(async () => {
        const thread = await open(client, params);
        await thread.replay();
        return thread.controls;
      }),
    )
    .onRequest("session/resume", ({ client, params }) =>
      answer(async () => (await open(client, params)).controls),
    )
    .onRequest("session/list", ({ params }) =>
      answer(async () => listThreads(gatewayFor(params.cwd ?? undefined), params)),
    )
    .onRequest("session/close", ({ params }) =>
      answer(async () => {
        const thread = threadOf(params);
        threads.delete(thread.id);
        await thread.close();
        return {};
      }),
    )
    .onRequest("session/set_mode", ({ params }) =>
      answer(async () => {
        const thread = threadOf(params);
        await thread.choose("mode", params.modeId);
        return {};
      }),
    )
    .onRequest("session/set_config_option", ({ params }) =>
      answer(async () => {
        const thread = threadOf(params);
        await thread.choose(params.configId, String(params.value));
        return { configOptions: thread.controls.configOptions };
      }),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      answer(() => threadOf(params).prompt(inputOf(params.prompt), signal)),
    )
    .onNotification("session/cancel", ({ params }) => threads.get(params.sessionId)?.cancel());
}

/** Editors show an error's message, and the SDK would make every one "Internal error". */
async function answer<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!StitchworkError.is(error)) throw new RequestError(CODES.internal, messageOf(error));
    const known = { INVALID_ARGUMENT: CODES.invalidParams, SESSION_NOT_FOUND: CODES.notFound };
    const code = known[error.code as keyof typeof known] ?? CODES.internal;
    throw new RequestError(code, error.message, { code: error.code, ...error.details });
  }
}
