// How far a thread can be watched, given the user's config and an administrator's rules.
import { agentError, type ConversationOptions } from "@stitchwork/core/adapter";

import type { AppServer } from "./app-server.ts";
import type { CommandHook } from "./hook.ts";

const NO_HOOKS =
  "its hooks, which prevent that, are off. Turn on features.hooks in its config.toml, or use another agent.";

export interface Supervision {
  /** What each turn is started with. */
  readonly sandboxPolicy: object;
  readonly hookState: Record<string, object>;
  readonly canConfine: boolean;
}

/** It throws where the mode could not be kept, so that another agent is tried. */
export async function supervise(
  server: AppServer,
  hook: CommandHook,
  options: ConversationOptions,
  hasRules: boolean,
): Promise<Supervision> {
  const { permissions, confines, allowsAll } = options;
  const [hooks, { allowedSandboxModes: modes }] = await Promise.all([
    server.hooks(),
    server.requirements(),
  ]);
  const allows = (mode: string): boolean => modes?.includes(mode) ?? true;
  // Every action is asked about first. In Codex's own sandbox, an approved one may fail or run twice.
  const isFree = permissions !== "deny-all" && allows("danger-full-access");
  const isGuarded = hasRules && !allowsAll;
  const hookState = hook.stateAmong(hooks, isGuarded || (confines && isFree));
  const canConfine = confines && isFree && hookState !== undefined;

  if (isGuarded && !hookState) {
    throw unavailable(`Codex's rules would let commands run unasked, and ${NO_HOOKS}`);
  }
  if (permissions === "approve-sandboxed" && !canConfine) {
    throw unavailable(
      isFree
        ? `Codex's commands would run unconfined, and ${NO_HOOKS}`
        : "An administrator keeps Codex in its own sandbox, so approve-sandboxed cannot be enforced. Use approve-edits, or another agent.",
    );
  }
  const mayWrite = permissions !== "deny-all" && allows("workspace-write");
  const own = mayWrite
    ? { type: "workspaceWrite", writableRoots: options.addDirs, networkAccess: false }
    : { type: "readOnly", networkAccess: false };
  return {
    sandboxPolicy: isFree ? { type: "dangerFullAccess" } : own,
    hookState: hookState ?? {},
    canConfine,
  };
}

/** Codex replaces a setting that an administrator forbids, and says so only in its reply. */
export function requireAsking(
  { approvalPolicy, approvalsReviewer }: { approvalPolicy: unknown; approvalsReviewer: unknown },
  { allowsAll }: ConversationOptions,
): void {
  if (approvalPolicy === "untrusted" && approvalsReviewer === "user") return;
  if (allowsAll) return;
  throw unavailable(
    `An administrator keeps Codex from asking before it acts (its policy is ${JSON.stringify(approvalPolicy)}, reviewed by ${JSON.stringify(approvalsReviewer)}). Have them allow the policy "untrusted", or use another agent.`,
  );
}

function unavailable(message: string): Error {
  return agentError({ kind: "unavailable", message });
}
