// What a mode or a policy says about one action.
import { relative, resolve, sep } from "node:path";

import { isInside, resolveLinks } from "../base/paths.ts";
import { isChange, type ToolAction } from "../model/action.ts";
import type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";

/** What `approve-edits` never covers, because changing it would widen what agents may do. */
export interface Protection {
  /** Files and folders, such as `a` or `a/b`, in lower case, anywhere below `cwd`. */
  readonly names: ReadonlySet<string>;
  readonly paths: readonly string[];
}

/** The strictest mode that approves an action by an agent that works in `cwd`. */
export function modeNeeded(action: ToolAction, cwd: string, guard: Protection): PermissionMode {
  const { kind, mcpServer } = action;
  // What an MCP server does is not bound by what it calls its tools.
  if (mcpServer !== undefined) return "approve-all";
  if (kind === "think") return "approve-reads";

  const paths = realPaths(action, cwd);
  if (!paths?.every((path) => isInside(cwd, path))) return "approve-all";
  if (kind === "read" || kind === "search") return "approve-reads";

  // A vendor follows a link named like its config, wherever that leads.
  const named = (action.paths ?? []).map((path) => resolve(cwd, path));
  const isOrdinary = [...paths, ...named].every((path) => !isProtected(path, cwd, guard));
  return isChange(kind) && paths.length > 0 && isOrdinary ? "approve-edits" : "approve-all";
}

/** Deny comes first, then approve, escalate and the default. Undefined leaves it to the mode. */
export function policyVerdict(
  policy: PermissionPolicy | undefined,
  { kind, name, title }: ToolAction,
): PermissionPolicy["defaultAction"] {
  if (!policy) return undefined;
  const exact = ["*", kind, name, title.trim()];
  const [firstWord = ""] = title.trim().split(/\s/, 1);
  const matches = (rules: string[] | undefined, names: string[]): boolean =>
    rules?.some((rule) => names.some((one) => one.toLowerCase() === rule.toLowerCase())) ?? false;

  // Approving "git" must not approve "git status; rm -rf ~".
  const isCompound = kind === "execute" && /[;&|<>`$(\n\r]/.test(title);
  if (matches(policy.autoDeny, [...exact, firstWord])) return "deny";
  if (matches(policy.autoApprove, isCompound ? exact : [...exact, firstWord])) return "approve";
  if (matches(policy.escalate, [...exact, firstWord])) return "escalate";
  return policy.defaultAction;
}

function realPaths({ paths = [] }: ToolAction, cwd: string): string[] | undefined {
  // Agents differ on whether "~" is home, and on whether ".." goes before or after a link.
  if (paths.some((path) => path.startsWith("~"))) return undefined;
  try {
    return paths.flatMap((path) => [path, resolve(cwd, path)].map((at) => resolveLinks(cwd, at)));
  } catch {
    return undefined;
  }
}

function isProtected(path: string, cwd: string, { names, paths }: Protection): boolean {
  const folded = path.toLowerCase();
  const below = relative(cwd, path).toLowerCase().split(sep);
  const way = `/${below.join("/")}/`;
  return (
    path === cwd ||
    folded.split(sep).includes(".git") ||
    names
      .values()
      .some((name) => way.includes(`/${name}/`) || name.startsWith(`${below.at(-1)}/`)) ||
    paths.some((guarded) => isInside(guarded, folded) || isInside(folded, guarded))
  );
}
