// Who may allow what in a tree of sessions.
import { isAbsolute, sep } from "node:path";

import type { ToolAction } from "../model/action.ts";
import { isWider, type PermissionHandler, type PermissionMode } from "../model/permissions.ts";
import { modeNeeded, policyVerdict } from "./rules.ts";
import type { PermissionScope } from "./scope.ts";

/** Who is expected to answer: a handler, or whoever made the session `through`. */
export type Approver =
  | { readonly handler: PermissionHandler }
  | { readonly through: PermissionScope };

/** The widest thing that `by` may allow a session. Undefined stands for someone outside the tree. */
export function grantLimit(
  session: PermissionScope,
  by: PermissionScope | undefined,
): PermissionMode {
  return by?.info.settings.permissions ?? session.caller.ceiling;
}

/** A subagent's folder gives it no rights that the sessions above it lack. */
export function neededThroughout(session: PermissionScope, action: ToolAction): PermissionMode {
  const { cwd } = session.info.settings;
  const paths = action.paths?.map((path) =>
    isAbsolute(path) || path.startsWith("~") ? path : cwd + sep + path,
  );
  const isRead = action.kind === "read" || action.kind === "search";
  const unshared = isRead ? paths?.filter((path) => !session.sharedFiles.has(path)) : paths;
  if (isRead && paths?.length && unshared?.length === 0) return "deny-all";
  return session.lineOfAncestors
    .map(({ info }) =>
      modeNeeded({ ...action, paths: unshared }, info.settings.cwd, session.caller.protection),
    )
    .reduce((widest, mode) => (isWider(mode, widest) ? mode : widest));
}

/** Any policy can deny. A caller's can approve only what that caller could have allowed by mode. */
export function verdictOfPolicies(
  session: PermissionScope,
  action: ToolAction,
  needed: PermissionMode,
): ReturnType<typeof policyVerdict> {
  const ofCallers = session.lineOfAncestors.map(({ info }) => {
    const verdict = policyVerdict(info.settings.isolation?.permissionPolicy, action);
    return verdict === "approve" && isWider(needed, info.ceiling) ? undefined : verdict;
  });
  const verdicts = [...ofCallers, policyVerdict(session.caller.settings.permissionPolicy, action)];
  return (["deny", "escalate", "approve"] as const).find((verdict) => verdicts.includes(verdict));
}

/** The nearest listener who may allow what needs this mode. */
export function findApprover(
  session: PermissionScope,
  needed: PermissionMode,
): Approver | undefined {
  if (isWider(needed, grantLimit(session, undefined))) return undefined;
  for (const link of session.lineOfAncestors) {
    if (link.info.settings.permissions === "deny-all") return undefined;
    if (link.onPermission) return { handler: link.onPermission };
    const mayGrant = !isWider(needed, grantLimit(session, link.parent));
    if (link.info.settings.interactive && mayGrant) return { through: link };
  }
  const handler = session.caller.onPermission;
  return handler && { handler };
}

/** What "always" covers: one command, one set of special files, or else one tool. */
export function alwaysKey(action: ToolAction, needed: PermissionMode): string {
  const { kind, name, title, paths, mcpServer } = action;
  const isWholeTool = mcpServer !== undefined || needed !== "approve-all";
  return JSON.stringify([kind, name, mcpServer, isWholeTool || [title, paths]]);
}
