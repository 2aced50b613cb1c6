import type {
  InitializeResponse,
  RequestPermissionRequest,
  SessionUpdate,
} from "@agentclientprotocol/sdk/unstable";
import { agentError, type AgentProcess, RpcError, RpcPeer } from "@stitchwork/core/adapter";

import type { AcpHabits } from "./habits.ts";
import { PROTOCOL_VERSION } from "./protocol.ts";
import { type AcpTurn, CANCELLED } from "./turn.ts";

/** One agent process, after the handshake. */
export interface Connection {
  readonly peer: RpcPeer;
  readonly agent: InitializeResponse;
  /** The running turns, by session. What arrives for any other session, a replay say, is dropped. */
  readonly turns: Map<string, AcpTurn>;
  /** Resolves once a session that was just loaded has no more to say of its past. */
  replayed(sessionId: string): Promise<void>;
  /** Rejects if its log shows that it cannot finish starting. */
  readonly stuck: Promise<never>;
}

export async function connect(process: AgentProcess, habits: AcpHabits): Promise<Connection> {
  const turns = new Map<string, AcpTurn>();

  /** The sessions that have sent no update since they were put here. */
  const silent = new Set<string | undefined>();
  function turnFor(params: unknown): AcpTurn | undefined {
    const sessionId = (params as { sessionId?: string } | null | undefined)?.sessionId;
    if (sessionId !== undefined) return turns.get(sessionId);
    // Agents' own methods often name no session.
    return turns.size === 1 ? turns.values().next().value : undefined;
  }

  const peer = new RpcPeer(process, {
    onNotification(method, params) {
      const update = (params as { update?: SessionUpdate } | null | undefined)?.update;
      if (update) silent.delete((params as { sessionId?: string }).sessionId);
      if (method === "session/update" && update) turnFor(params)?.onUpdate(update);
      else turnFor(params)?.context.emit({ type: "raw", event: { method, params } });
    },
    onRequest(method, params) {
      const turn = turnFor(params);
      if (method === "session/request_permission") {
        return turn?.onPermission(params as RequestPermissionRequest) ?? CANCELLED;
      }
      const answer = habits.onRequest?.(method, params, turn?.context);
      if (answer === undefined) throw RpcError.methodNotFound(method);
      return answer;
    },
  });

  const stuck = new Promise<never>((_, reject) => {
    process.on("diagnostic", (text) => {
      const failure = habits.readStartupLog?.(text);
      if (failure) reject(agentError(failure));
    });
  });
  const greeting = peer.request<InitializeResponse | null>("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    // With no file or terminal capability, the agent uses its own tools, and asks first.
    clientCapabilities: {},
  });
  const agent = await Promise.race([greeting, stuck]);
  if (agent?.protocolVersion !== PROTOCOL_VERSION) {
    const message = `The agent does not speak version ${PROTOCOL_VERSION} of the Agent Client Protocol. Check its command and version.`;
    throw agentError({ kind: "unavailable", message });
  }
  habits.onHandshake?.(agent);
  const replaysLate = habits.replaysLate?.(agent) ?? false;
  // A replay and an answer share one queue, so a round trip with no update in it comes after the end.
  async function replayed(sessionId: string): Promise<void> {
    if (!replaysLate) return;
    do {
      silent.add(sessionId);
      await peer.request("_stitchwork/ping", {}).catch(() => {});
    } while (!silent.delete(sessionId));
  }
  return { peer, agent, turns, stuck, replayed };
}
