import { randomUUID } from "node:crypto";

import { messageOf, StitchworkError } from "../base/errors.ts";
import type { Question, ToolAction } from "../model/action.ts";
import {
  type Denial,
  type Grant,
  isGrant,
  isWider,
  type PermissionDecision,
  type PermissionHandler,
  type PermissionMode,
  type PermissionOutcome,
  type PermissionRequest,
  stricterOf,
} from "../model/permissions.ts";
import { permissionDecisionSchema } from "../model/schemas/decision.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { type Approver, findApprover, grantLimit, reachOfAlways } from "./authority.ts";
import type { Judgement } from "./judge.ts";
import type { Asker, AskingTurn, PermissionScope } from "./scope.ts";
import { shownAction } from "./shown-action.ts";

const REMEMBERED_REQUESTS = 1000;

/** A request that has been put to someone. */
export interface PendingRequest {
  request: PermissionRequest;

  readonly session: PermissionScope;
  readonly turn: AskingTurn;
  readonly approver: Approver;
  /** The mode that a subagent must have to allow it. */
  readonly needed: PermissionMode;
  /** The most that whoever answered may allow. */
  grantedUnder?: PermissionMode;
  settle(change: Partial<PermissionRequest>): void;
}

/** `grantedUnder` is set if somebody said yes, and is the most that they may allow. */
export type Decision =
  | { readonly allowed: true; readonly grantedUnder?: PermissionMode }
  | { readonly allowed: false; readonly message: string };

interface StandingGrant {
  readonly grant: Grant;
  /** The mode of whoever gave it. */
  readonly grantedUnder: PermissionMode;
}

/** Who answers: the session `self` or someone outside the tree, and the most that they may do. */
interface Responder {
  readonly self?: PermissionScope;
  readonly ceiling: PermissionMode;
}

/** Decides what agents may do, and takes the rest up the tree to someone who may allow it. */
export class PermissionBroker {
  readonly #pending = new Map<string, PendingRequest>();
  readonly #settled = new Map<string, Pick<PermissionRequest, "state" | "sessionId">>();

  /** Each session's answers of "always", by what they cover. False is a refusal. */
  readonly #always = new WeakMap<PermissionScope, Map<string, StandingGrant | false>>();

  get pending(): PendingRequest[] {
    return [...this.#pending.values()];
  }

  grantsOf(session: PermissionScope): Grant[] {
    const answers = [...(this.#always.get(session)?.values() ?? [])];
    return answers.flatMap((answer) => (answer ? answer.grant : []));
  }

  /** Returns whether there was such a grant. */
  revoke(session: PermissionScope, id: string): boolean {
    const always = this.#always.get(session);
    for (const [key, answer] of always ?? []) {
      if (answer && answer.grant.id === id) return always!.delete(key);
    }
    return false;
  }

  /** Settles a judged action, by asking if need be. */
  async decide(
    { action, verdict, cause, needed, rules }: Judgement,
    asker: Asker,
  ): Promise<Decision> {
    if (asker.signal.aborted) return { allowed: false, message: "The turn was stopped." };
    const { session, turn } = asker;
    const deny = (by: Denial["by"], why: string): Decision => {
      const { kind, name, title, paths } = shownAction(action, session);
      const message = `${title} was denied: ${why}.`;
      turn.emit({ type: "denied", denial: { kind, name, title, paths, by, message } });
      return { allowed: false, message };
    };
    const byRule = rules ? `, and so would allowing ${rules.join(" and ")}` : "";
    const remedy =
      verdict === "escalate"
        ? `the permission policy requires it, by ${cause}`
        : `permissions ${needed} would allow it${byRule}`;

    if (verdict === "deny") return deny("policy", `the permission policy forbids it, by ${cause}`);
    if (verdict === "approve") return { allowed: true };
    if (session.info.settings.permissions === "deny-all") return deny("mode", remedy);

    const { key, words } = reachOfAlways(action, needed);
    const always = this.#always.get(session) ?? new Map<string, StandingGrant | false>();
    this.#always.set(session, always);
    const standing = always.get(key);
    if (standing === false) return deny("caller", "the user has refused it for this session");
    if (standing) return { allowed: true, grantedUnder: standing.grantedUnder };

    const approver = findApprover(session, needed);
    const denyUnasked = (why: string): Decision => {
      const answer = deny("unattended", `${why}, and ${remedy}`);
      const { isolation } = session.info.settings;
      const rule =
        isolation?.nonInteractivePermissions ?? session.caller.settings.nonInteractivePermissions;
      if (rule === "fail" && !answer.allowed) {
        turn.stop({ kind: "permission", message: answer.message });
      }
      return answer;
    };
    if (!approver) return denyUnasked("nobody could be asked");

    const shown = { ...shownAction(action, session), always: words, rules };
    const { request, grantedUnder = "deny-all" } = await this.#put(shown, asker, approver, needed);
    const { state, outcome, reason, unanswered, resolvedBy } = request;
    if (state === "cancelled") return { allowed: false, message: "The turn was stopped." };
    if (state === "expired") return deny("expired", "nobody answered in time");
    if (unanswered) return denyUnasked(unanswered);
    const allowed = isGrant(outcome);
    const grant = { id: request.id, title: request.title, covers: words };
    if (outcome?.endsWith("_always")) always.set(key, allowed && { grant, grantedUnder });
    if (allowed) return { allowed, grantedUnder };
    const isAgent = resolvedBy !== undefined || session.caller.isAgent;
    const who = isAgent ? "the caller" : "the user";
    return deny("caller", reason ? `${who} refused, and said: ${reason}` : `${who} refused`);
  }

  async askUser(questions: readonly Question[], asker: Asker): Promise<string[][] | undefined> {
    const title = questions.map(({ question }) => question).join(" ");
    const action = { kind: "other", name: "question", title, questions: [...questions] } as const;
    const mayAsk = asker.session.info.settings.permissions !== "deny-all" && !asker.signal.aborted;
    const approver = mayAsk ? findApprover(asker.session, "deny-all") : undefined;
    return approver && (await this.#put(action, asker, approver, "deny-all")).request.answers;
  }

  respond(
    id: string,
    decision: PermissionDecision,
    { self: by, ceiling }: Responder,
    canSee: (sessionId: string) => boolean,
  ): PermissionRequest {
    const pending = this.#pending.get(id);
    const known = pending?.request ?? this.#settled.get(id);
    if (!known) {
      const message = `There is no permission request ${id}. List the pending ones.`;
      throw new StitchworkError("PERMISSION_NOT_FOUND", message);
    }
    if (!canSee(known.sessionId) || known.sessionId === by?.id) {
      throw new StitchworkError("UNAUTHORIZED", "Only a session's ancestors answer its requests.");
    }
    if (!pending) {
      const code = known.state === "expired" ? "PERMISSION_EXPIRED" : "PERMISSION_ALREADY_RESOLVED";
      throw new StitchworkError(code, `The request is already ${known.state}. Wait for the turn.`);
    }

    const checked = parseInput(permissionDecisionSchema, decision);
    if (typeof checked === "object" && "answers" in checked && !pending.request.questions) {
      throw new StitchworkError("INVALID_ARGUMENT", "It asks no question. Allow or reject it.");
    }
    const outcome = outcomeOf(checked);
    const limit = stricterOf(grantLimit(pending.session, by), ceiling);
    if (isGrant(outcome) && isWider(pending.needed, limit)) {
      const message = `Allowing this takes permissions ${pending.needed}. Reject it, or leave it to a caller further up.`;
      throw new StitchworkError("UNAUTHORIZED", message);
    }
    pending.grantedUnder = limit;
    pending.settle({ ...detailsOf(checked), state: "resolved", outcome, resolvedBy: by?.id });
    if (outcome === "cancel") {
      pending.turn.cancel("A permission request was answered with cancel.");
    }
    return pending.request;
  }

  #put(
    action: ToolAction & Pick<PermissionRequest, "always" | "rules">,
    { session, turn, agent, signal }: Asker,
    approver: Approver,
    needed: PermissionMode,
  ): Promise<PendingRequest> {
    const id = randomUUID();
    const requestedAt = Date.now();
    const timeoutMs = session.caller.settings.permissionTimeoutSeconds * 1000;
    const where = { id, sessionId: session.id, turnId: turn.id, agent };
    const done = Promise.withResolvers<PendingRequest>();
    const settled = new AbortController();

    const settle = (change: Partial<PermissionRequest>): void => {
      if (!this.#pending.delete(id)) return;
      pending.request = { ...pending.request, ...change, resolvedAt: Date.now() };
      this.#remember(pending.request);
      clearTimeout(expiry);
      settled.abort();
      this.#announce(turn, "permission_resolved", pending.request);
      done.resolve(pending);
    };
    const times = { requestedAt, expiresAt: requestedAt + timeoutMs };
    const request: PermissionRequest = { ...action, ...where, ...times, state: "pending" };
    const pending: PendingRequest = { request, session, turn, approver, needed, settle };
    const expiry = setTimeout(() => settle({ state: "expired" }), timeoutMs);
    signal.addEventListener("abort", () => settle({ state: "cancelled" }), {
      signal: settled.signal,
    });

    this.#pending.set(id, pending);
    this.#announce(turn, "permission_requested", request);
    if ("handler" in approver) void this.#consult(approver.handler, pending, settled.signal);
    return done.promise;
  }

  async #consult(
    handler: PermissionHandler,
    pending: PendingRequest,
    signal: AbortSignal,
  ): Promise<void> {
    try {
      if (signal.aborted) return;
      const decision = await handler(pending.request, { signal });
      if (signal.aborted) return;
      this.respond(pending.request.id, decision, pending.session.caller, () => true);
    } catch (error) {
      if (signal.aborted) return;
      const message = `onPermission failed, so the request was denied: ${messageOf(error)}`;
      pending.turn.emit({ type: "warning", message });
      pending.settle({
        state: "resolved",
        outcome: "reject_once",
        unanswered: "onPermission failed",
      });
    }
  }

  #announce(
    turn: AskingTurn,
    type: "permission_requested" | "permission_resolved",
    request: PermissionRequest,
  ): void {
    const oldest = this.pending.find((pending) => pending.turn === turn);
    turn.awaitPermission(oldest?.request.id, { type, request });
  }

  #remember({ id, state, sessionId }: PermissionRequest): void {
    this.#settled.set(id, { state, sessionId });
    const [oldest] = this.#settled.keys();
    if (oldest && this.#settled.size > REMEMBERED_REQUESTS) this.#settled.delete(oldest);
  }
}

function outcomeOf(decision: PermissionDecision): PermissionOutcome {
  if (typeof decision === "string") return decision;
  const isYes = typeof decision === "boolean" ? decision : "answers" in decision;
  return isYes ? "allow_once" : "reject_once";
}

function detailsOf(decision: PermissionDecision): Partial<PermissionRequest> {
  if (typeof decision !== "object") return {};
  return "refuse" in decision ? { reason: decision.refuse } : decision;
}
