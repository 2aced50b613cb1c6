import { randomUUID } from "node:crypto";

import type { PermissionAnswer } from "../adapter/adapter.ts";
import type { Question, ToolAction } from "../adapter/events.ts";
import type { PermissionMode } from "../adapter/settings.ts";
import type { Asker } from "../dispatch/job.ts";
import { messageOf, parseInput, StitchworkError } from "../errors.ts";
import {
  type Approver,
  findApprover,
  grantLimit,
  neededThroughout,
  standingKey,
  verdictOfPolicies,
} from "./authority.ts";
import type { LiveSession } from "./live-session.ts";
import type { LiveTurn } from "./live-turn.ts";
import { isWider, stricterOf } from "./permission-rules.ts";
import {
  type PermissionDecision,
  permissionDecisionSchema,
  type PermissionHandler,
  type PermissionOutcome,
  type PermissionRequest,
} from "./records.ts";
import type { Denial } from "./result.ts";
import { shownAction } from "./shown-action.ts";

const REMEMBERED_REQUESTS = 1000;

/** A request that has been put to someone. */
export interface Petition {
  request: PermissionRequest;

  readonly turn: LiveTurn;
  readonly approver: Approver;
  /** The mode that a subagent must have to allow it. */
  readonly needed: PermissionMode;
  settle(change: Partial<PermissionRequest>): void;
}

/** Who answers: the session `self` or someone outside the tree, and the most that they may do. */
interface Responder {
  readonly self?: LiveSession;
  readonly ceiling: PermissionMode;
}

/** Decides what agents may do, and takes the rest up the tree to someone who may allow it. */
export class PermissionDesk {
  readonly #pending = new Map<string, Petition>();
  readonly #settled = new Map<string, Pick<PermissionRequest, "state" | "sessionId">>();

  get pending(): Petition[] {
    return [...this.#pending.values()];
  }

  async requestPermission(
    turn: LiveTurn,
    action: ToolAction,
    asker: Asker,
  ): Promise<PermissionAnswer> {
    if (asker.signal.aborted) return { allowed: false, message: "The turn was stopped." };
    const session = turn.owner;
    const { permissions } = session.info.settings;
    const needed = neededThroughout(session, action);
    const deny = (by: Denial["by"], why: string): PermissionAnswer => {
      const { kind, name, title, paths } = shownAction(action, session);
      const message = `${title} was denied: ${why}.`;
      turn.denied.push({ kind, name, title, paths, by, message });
      return { allowed: false, message };
    };

    const verdict = verdictOfPolicies(session, action, needed);
    if (verdict === "deny") return deny("policy", "the permission policy forbids it");
    if (verdict === "approve") return { allowed: true };
    if (verdict !== "escalate" && !isWider(needed, permissions)) return { allowed: true };
    if (permissions === "deny-all") return deny("mode", `permissions ${needed} would allow it`);

    const key = standingKey(action, needed);
    const standing = session.standingAnswers.get(key);
    if (standing === true) return { allowed: true };
    if (standing === false) return deny("caller", "the user has refused it for this session");

    const approver = findApprover(session, needed);
    const denyUnasked = (why: string): PermissionAnswer => {
      const remedy = verdict
        ? "the permission policy requires it"
        : `permissions ${needed} would allow it`;
      const answer = deny("unattended", `${why}, and ${remedy}`);
      const { isolation } = session.info.settings;
      const rule =
        isolation?.nonInteractivePermissions ?? session.settings.nonInteractivePermissions;
      if (rule === "fail" && !answer.allowed) {
        turn.stop({ kind: "permission", message: answer.message });
      }
      return answer;
    };
    if (!approver) return denyUnasked("nobody could be asked");

    const shown = shownAction(action, session);
    const { state, outcome, reason, unanswered, resolvedBy } = (
      await this.#put(turn, shown, asker, approver, needed)
    ).request;
    if (state === "cancelled") return { allowed: false, message: "The turn was stopped." };
    if (state === "expired") return deny("expired", "nobody answered in time");
    if (unanswered) return denyUnasked(unanswered);
    const allowed = isGrant(outcome);
    if (outcome?.endsWith("_always")) session.standingAnswers.set(key, allowed);
    if (allowed) return { allowed };
    const isAgent = resolvedBy !== undefined || session.caller.options.callerIsAgent;
    const who = isAgent ? "the caller" : "the user";
    return deny("caller", reason ? `${who} refused, and said: ${reason}` : `${who} refused`);
  }

  async askUser(
    turn: LiveTurn,
    questions: readonly Question[],
    asker: Asker,
  ): Promise<string[][] | undefined> {
    const title = questions.map(({ question }) => question).join(" ");
    const action = { kind: "other", name: "question", title, questions: [...questions] } as const;
    const mayAsk = turn.owner.info.settings.permissions !== "deny-all" && !asker.signal.aborted;
    const approver = mayAsk ? findApprover(turn.owner, "deny-all") : undefined;
    return approver && (await this.#put(turn, action, asker, approver, "deny-all")).request.answers;
  }

  respond(
    id: string,
    decision: PermissionDecision,
    { self: by, ceiling }: Responder,
    canSee: (sessionId: string) => boolean,
  ): PermissionRequest {
    const petition = this.#pending.get(id);
    const known = petition?.request ?? this.#settled.get(id);
    if (!known) {
      const message = `There is no permission request ${id}. List the pending ones.`;
      throw new StitchworkError("PERMISSION_NOT_FOUND", message);
    }
    if (!canSee(known.sessionId) || known.sessionId === by?.id) {
      throw new StitchworkError("UNAUTHORIZED", "Only a session's ancestors answer its requests.");
    }
    if (!petition) {
      const code = known.state === "expired" ? "PERMISSION_EXPIRED" : "PERMISSION_ALREADY_RESOLVED";
      throw new StitchworkError(code, `The request is already ${known.state}. Wait for the turn.`);
    }

    const checked = parseInput(permissionDecisionSchema, decision);
    if (typeof checked === "object" && "answers" in checked && !petition.request.questions) {
      throw new StitchworkError("INVALID_ARGUMENT", "It asks no question. Allow or reject it.");
    }
    const outcome = outcomeOf(checked);
    const limit = stricterOf(grantLimit(petition.turn.owner, by), ceiling);
    if (isGrant(outcome) && isWider(petition.needed, limit)) {
      const message = `Allowing this takes permissions ${petition.needed}. Reject it, or leave it to a caller further up.`;
      throw new StitchworkError("UNAUTHORIZED", message);
    }
    petition.settle({ ...detailsOf(checked), state: "resolved", outcome, resolvedBy: by?.id });
    if (outcome === "cancel") {
      petition.turn.cancel("A permission request was answered with cancel.");
    }
    return petition.request;
  }

  #put(
    turn: LiveTurn,
    action: ToolAction,
    { agent, signal }: Asker,
    approver: Approver,
    needed: PermissionMode,
  ): Promise<Petition> {
    const id = randomUUID();
    const requestedAt = Date.now();
    const timeoutMs = turn.owner.settings.permissionTimeoutSeconds * 1000;
    const where = { id, sessionId: turn.owner.id, turnId: turn.id, agent };
    const done = Promise.withResolvers<Petition>();
    const settled = new AbortController();

    const settle = (change: Partial<PermissionRequest>): void => {
      if (!this.#pending.delete(id)) return;
      petition.request = { ...petition.request, ...change, resolvedAt: Date.now() };
      this.#remember(petition.request);
      clearTimeout(expiry);
      settled.abort();
      this.#announce(turn, "permission_resolved", petition.request);
      done.resolve(petition);
    };
    const times = { requestedAt, expiresAt: requestedAt + timeoutMs };
    const request: PermissionRequest = { ...action, ...where, ...times, state: "pending" };
    const petition: Petition = { request, turn, approver, needed, settle };
    const expiry = setTimeout(() => settle({ state: "expired" }), timeoutMs);
    signal.addEventListener("abort", () => settle({ state: "cancelled" }), {
      signal: settled.signal,
    });

    this.#pending.set(id, petition);
    this.#announce(turn, "permission_requested", request);
    if ("handler" in approver) void this.#consult(approver.handler, petition, settled.signal);
    return done.promise;
  }

  async #consult(
    handler: PermissionHandler,
    petition: Petition,
    signal: AbortSignal,
  ): Promise<void> {
    try {
      if (signal.aborted) return;
      const decision = await handler(petition.request, { signal });
      if (signal.aborted) return;
      this.respond(petition.request.id, decision, petition.turn.owner.caller.lineage, () => true);
    } catch (error) {
      if (signal.aborted) return;
      petition.turn.warn(`onPermission failed, so the request was denied: ${messageOf(error)}`);
      petition.settle({
        state: "resolved",
        outcome: "reject_once",
        unanswered: "onPermission failed",
      });
    }
  }

  #announce(
    turn: LiveTurn,
    type: "permission_requested" | "permission_resolved",
    request: PermissionRequest,
  ): void {
    const oldest = this.pending.find((petition) => petition.turn === turn);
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

function isGrant(outcome: PermissionOutcome | undefined): boolean {
  return outcome === "allow_once" || outcome === "allow_always";
}
