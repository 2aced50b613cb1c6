// The gateway's sessions, turns and requests, as the delegation tools show them.
import type {
  Gateway,
  PermissionRequest,
  RunResult,
  SessionInfo,
  TurnInfo,
  WaitResult,
} from "@stitchwork/core";

import type { McpOptions } from "../options.ts";
import { agentRecord, type Root, rootRecord, type Shown } from "./agents.ts";
import { failureError, isoTime } from "./errors.ts";
import { type Direction, messageId } from "./message-ids.ts";

const DEFAULT_ROOT_ID = "00000000-0000-4000-8000-000000000000";
const OPTIONS = ["allow_once", "allow_always", "reject_once", "reject_always"].map((kind) => ({
  optionId: kind,
  name: kind,
  kind,
}));

/** Translates for one connection. Every client outside the tree is the one root agent. */
export class Records {
  readonly rootId: string;
  readonly #gateway: Gateway;
  readonly #root: Root;

  constructor(gateway: Gateway, { root }: McpOptions) {
    this.#gateway = gateway;
    this.rootId = root?.id ?? DEFAULT_ROOT_ID;
    const { defaultAgent: agent } = gateway.settings;
    this.#root = { id: this.rootId, cwd: root?.cwd ?? gateway.cwd, agent, seenAt: Date.now() };
  }

  root(sessions: readonly SessionInfo[]): Shown {
    return rootRecord(this.#root, sessions);
  }

  agent(session: SessionInfo): Shown {
    return agentRecord(session, this.rootId);
  }

  async turn(turn: TurnInfo): Promise<Shown> {
    return this.#turn(turn, await this.#resultOf(turn));
  }

  /** Undefined for a reply that does not exist. */
  async message(turn: TurnInfo, direction: Direction): Promise<Shown | undefined> {
    if (direction === "outbound") return this.#reply(turn, await this.#resultOf(turn));
    const { prompt, attachments } = this.#gateway.sessions.turn(turn.id).input;
    return {
      rootExecutionId: this.rootId,
      messageId: messageId(turn.id, "inbound"),
      direction,
      fromAgentId: turn.requestedBy ?? this.rootId,
      toAgentId: turn.sessionId,
      turnId: turn.id,
      content: prompt,
      attachments,
      createdAt: isoTime(turn.createdAt),
    };
  }

  permission(request: PermissionRequest): Shown {
    const { id, sessionId, kind, name, title, input, paths, diff, questions } = request;
    const locations = paths?.map((path) => ({ path }));
    const toolCall = { toolCallId: id, title, kind, name, rawInput: input, locations, diff };
    return {
      rootExecutionId: this.rootId,
      permissionId: id,
      agentId: sessionId,
      turnId: request.turnId,
      state: request.state,
      request: {
        sessionId,
        raw: { sessionId, toolCall, options: OPTIONS },
        inferredKind: kind,
        questions,
        alwaysCovers: request.always,
      },
      outcome: request.outcome,
      requestedAt: isoTime(request.requestedAt),
      expiresAt: isoTime(request.expiresAt),
      resolvedAt: isoTime(request.resolvedAt),
      resolvedByAgentId: request.outcome && (request.resolvedBy ?? this.rootId),
    };
  }

  /** A turn that a wait has found. `run` is its result, less the answer that `message` holds. */
  async ready({ turn: info, permission }: WaitResult["ready"][number]): Promise<Shown> {
    const result = await this.#resultOf(info);
    const turn = this.#turn(info, result);
    if (permission) {
      return { status: "action_required", turn, permission: this.permission(permission) };
    }
    const message = this.#reply(info, result);
    if (!message) return { status: "terminal_without_message", turn, run: result };
    return { status: "message", message, turn, run: { ...result, output: undefined } };
  }

  #turn(turn: TurnInfo, result: RunResult | undefined): Shown {
    return {
      rootExecutionId: this.rootId,
      turnId: turn.id,
      agentId: turn.sessionId,
      requestedByAgentId: turn.requestedBy ?? this.rootId,
      parentTurnId: turn.parentTurnId,
      inputMessageId: messageId(turn.id, "inbound"),
      resultMessageId: hasReply(result) ? messageId(turn.id, "outbound") : undefined,
      state: turn.state,
      revision: turn.revision,
      pendingPermissionId: turn.pendingPermissionId,
      ...(result && endingOf(result)),
      createdAt: isoTime(turn.createdAt),
      startedAt: isoTime(turn.startedAt),
      completedAt: isoTime(turn.completedAt),
    };
  }

  #reply(turn: TurnInfo, result: RunResult | undefined): Shown | undefined {
    if (!hasReply(result)) return undefined;
    return {
      rootExecutionId: this.rootId,
      messageId: messageId(turn.id, "outbound"),
      direction: "outbound",
      fromAgentId: turn.sessionId,
      toAgentId: turn.requestedBy ?? this.rootId,
      turnId: turn.id,
      inReplyTo: messageId(turn.id, "inbound"),
      content: result?.output,
      createdAt: isoTime(turn.completedAt),
    };
  }

  async #resultOf({ id, completedAt }: TurnInfo): Promise<RunResult | undefined> {
    return completedAt === undefined ? undefined : this.#gateway.sessions.turn(id).result;
  }
}

export function hasReply(result: RunResult | undefined): boolean {
  return result?.ok === true && result.output !== "";
}

/** How a turn ended: `stopReason` or `error`. */
export function endingOf({ failure }: RunResult): Shown {
  if (!failure) return { stopReason: "end_turn" };
  if (failure.kind === "cancelled") return { stopReason: "cancelled", reason: failure.message };
  return { error: failureError(failure) };
}
