// Puts a run's permission requests to the person at the client, by elicitation.
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Gateway, PermissionDecision, PermissionRequest } from "@stitchwork/core";

import type { McpOptions } from "./options.ts";

type Request = ServerContext["mcpReq"];
type Reply = { readonly action: string; readonly content?: Record<string, unknown> };

/** Clients give up on a call after about ten round trips. Later requests need a new call. */
const MAX_ROUNDS = 8;
const MAX_DIFF_LENGTH = 2000;
const CHOICES = ["allow_once", "allow_always", "reject_once", "reject_always"] as const;

/** Whoever sits at one client. */
export class Person {
  readonly #gateway: Gateway;
  readonly #server: McpServer["server"];
  readonly #isThere: boolean;
  readonly #open = new Map<string, Promise<void>>();
  #hasFailed = false;

  constructor(gateway: Gateway, server: McpServer["server"], options: McpOptions) {
    this.#gateway = gateway;
    this.#server = server;
    this.#isThere = options.sessionId === undefined && options.elicit !== false;
  }

  canBeAsked(request: Request): boolean {
    const envelope = request.envelope as Record<string, ClientCapabilities> | undefined;
    const declared = envelope?.[CLIENT_CAPABILITIES_META_KEY];
    const { elicitation } = declared ?? this.#server.getClientCapabilities() ?? {};
    const hasForms = elicitation !== undefined && (!!elicitation.form || !elicitation.url);
    return this.#isThere && hasForms && !this.#hasFailed;
  }

  /** Shows a form that stays until the request is settled, even after the call has returned. */
  ask(permission: PermissionRequest, request: Request): Promise<void> {
    const { id } = permission;
    const asking =
      this.#open.get(id) ??
      this.#showForm(permission, request).finally(() => this.#open.delete(id));
    this.#open.set(id, asking);
    return asking;
  }

  /** From 2026-07-28, a form is a call's result, and the client repeats the call with the reply. */
  askByResult(
    permission: PermissionRequest,
    request: Request,
    turnId: string,
  ): InputRequiredResult | undefined {
    const round = (stateOf(request)?.round ?? 0) + 1;
    const inputRequests = { permission: inputRequired.elicit(formFor(permission)) };
    const requestState = [turnId, permission.id, round].join(" ");
    return round > MAX_ROUNDS ? undefined : inputRequired({ inputRequests, requestState });
  }

  /** Applies the reply that a repeated call carries. */
  takeReply(request: Request): void {
    const reply = inputResponse(request.inputResponses, "permission");
    if (reply.kind === "elicit") this.#apply(stateOf(request)?.permissionId, reply);
  }

  async #showForm(permission: PermissionRequest, request: Request): Promise<void> {
    const settled = new AbortController();
    const stopListening = this.#gateway.on("permission_resolved", (event) => {
      if (event.request.id === permission.id) settled.abort();
    });
    // The request expires first, and that closes the form.
    const timeout = permission.expiresAt - Date.now() + 1000;
    try {
      const form = { method: "elicitation/create", params: formFor(permission) } as const;
      const reply = await request.send(form, { signal: settled.signal, timeout });
      stopListening();
      this.#apply(permission.id, reply);
    } catch {
      stopListening();
      this.#hasFailed ||= !settled.signal.aborted;
    }
  }

  #apply(permissionId: string | undefined, reply: Reply): void {
    const { sessions } = this.#gateway;
    const pending = sessions.permissions().find(({ id }) => id === permissionId);
    if (pending) sessions.respond(pending.id, decisionOf(pending, reply));
  }
}

/** What a repeated call remembers of the one before. */
export function stateOf(
  request: Request,
): { turnId: string; permissionId?: string; round: number } | undefined {
  const [turnId, permissionId, round] = request.requestState<string>()?.split(" ") ?? [];
  return turnId ? { turnId, permissionId, round: Number(round) } : undefined;
}

function formFor(permission: PermissionRequest): ElicitRequestFormParams {
  const { agent, kind, title, paths = [], diff, questions, always } = permission;
  const asked = questions ?? [{ question: "Allow it?", options: [...CHOICES] }];
  const fields = asked.map(({ question, options }, index) => {
    const field = { type: "string", title: question, ...(options.length && { enum: options }) };
    return [questions ? `answer${index + 1}` : "decision", field] as const;
  });
  const action = [`${agent} asks for permission (${kind}): ${title}`, ...paths];
  const lines = questions
    ? [`${agent} has a question.`]
    : [...action, diff && shortened(diff), always && `"Always" covers ${always}, in this session.`];
  return {
    message: lines.filter(Boolean).join("\n"),
    requestedSchema: {
      type: "object",
      properties: Object.fromEntries(
        fields,
      ) as ElicitRequestFormParams["requestedSchema"]["properties"],
      required: fields.map(([name]) => name),
    },
  };
}

/** Nobody should approve a change in the belief that they have seen all of it. */
function shortened(diff: string): string {
  const hidden = diff.length - MAX_DIFF_LENGTH;
  if (hidden <= 0) return diff;
  return `${diff.slice(0, MAX_DIFF_LENGTH)}\n[… ${hidden} more characters are not shown]`;
}

/** Only a clear yes allows: a form that is declined, closed or left empty rejects. */
function decisionOf({ questions }: PermissionRequest, reply: Reply): PermissionDecision {
  const { action, content = {} } = reply;
  // A client with no person at it closes every form by itself. A person can choose to reject.
  if (action !== "accept") {
    return { unanswered: "the MCP client closed the form with no choice made" };
  }
  if (!questions) return CHOICES.find((choice) => choice === content.decision) ?? "reject_once";
  const given = questions.map((_question, index) => content[`answer${index + 1}`]);
  return { answers: given.map((text) => (typeof text === "string" ? [text] : [])) };
}
