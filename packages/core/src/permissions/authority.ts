// Who may allow what in a tree of sessions.
import type { ToolAction } from "../model/action.ts";
import { isWider, type PermissionHandler, type PermissionMode } from "../model/permissions.ts";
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
export function reachOfAlways(
  action: ToolAction,
  needed: PermissionMode,
): { key: string; words: string } {
  const { kind, name, title, paths, mcpServer } = action;
  const isWholeTool = mcpServer !== undefined || !isWider(needed, "approve-edits");
  const key = JSON.stringify([kind, name, mcpServer, isWholeTool || [title, paths]]);
  if (mcpServer !== undefined) return { key, words: `every call of ${name}` };
  if (isWholeTool) return { key, words: `${name} on any ordinary file of the project` };
  return { key, words: kind === "execute" ? "this exact command" : `this exact call of ${name}` };
}
