// The rules that bind a session: its own, its ancestors', the config's and the vendors'.
import type { Adapter, Supervision } from "../adapter/adapter.ts";
import type { FolderCopy } from "../base/folder-copy.ts";
import { projectFolders } from "../base/project.ts";
import type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";
import { parseRule, type VendorRule } from "../model/rule.ts";
import { escapeGlob } from "./matching.ts";
import type { PermissionScope } from "./scope.ts";

/** The rules that name reading as a whole. */
const READING = /^(read|search)$/i;

interface PolicySource {
  readonly policy: PermissionPolicy;
  /** What its paths are relative to. */
  readonly folders: readonly string[];
  readonly ceiling: PermissionMode;
  /** The copy in which its denials hold too. */
  readonly copy?: FolderCopy;
}

export function rulesOf(
  session: PermissionScope,
  agent: string,
): { policies: PolicySource[]; ofVendors: VendorRule[] } {
  const { caller, info, lineOfAncestors } = session;
  const { cwd, permissions } = info.settings;
  const { copy } = caller;
  const own = lineOfAncestors.map(({ info: { settings, ceiling } }): PolicySource => {
    const { allow = [], deny = [], isolation } = settings;
    const { autoApprove = [], autoDeny = [], ...rest } = isolation?.permissionPolicy ?? {};
    const policy = {
      ...rest,
      autoApprove: [...autoApprove, ...allow],
      autoDeny: [...autoDeny, ...deny],
    };
    return { policy, folders: [settings.cwd], ceiling, copy };
  });
  const configured: PolicySource = {
    policy: caller.settings.permissionPolicy ?? {},
    folders: [...new Set([cwd, projectFolders(cwd)[0] ?? cwd])],
    ceiling: "approve-all",
    copy,
  };
  const ofOriginal: PolicySource[] = copy
    ? [
        {
          policy: { autoDeny: [`Edit(/${escapeGlob(copy.of)})`] },
          folders: [cwd],
          ceiling: "approve-all",
        },
      ]
    : [];
  const ofVendors = caller
    .vendorRules(cwd)
    .filter(({ rule, owner }) => owner === agent || !namesWholeTool(rule))
    .filter(({ effect }) => effect === "deny" || permissions !== "approve-all");
  return { policies: [...own, configured, ...ofOriginal], ofVendors };
}

/** How closely an agent has to be watched in a session. */
export function supervisionOf(session: PermissionScope, adapter: Adapter): Supervision {
  const { sandbox, env } = session.caller;
  const { permissions, allowedTools } = session.info.settings;
  const hasSandbox = sandbox?.isInstalled(env) ?? false;
  const belowAll = { allowsAll: false, confines: hasSandbox && permissions !== "deny-all" };
  // Reading the vendors' settings can then wait for its first question.
  if (permissions !== "approve-all" && adapter.capabilities.asksFirst) return belowAll;

  const { policies, ofVendors } = rulesOf(session, adapter.id);
  const denials = [
    ...policies.flatMap(({ policy }) => policy.autoDeny ?? []),
    ...ofVendors.map(({ rule }) => rule),
  ].map(parseRule);
  const subjects = new Set(denials.map((rule) => "about" in rule && rule.about));
  const deniesReads =
    subjects.has("read") || denials.some((rule) => "text" in rule && READING.test(rule.text));
  if (permissions !== "approve-all") return { ...belowAll, deniesReads };

  const mayAsk = policies.some(
    ({ policy: { escalate = [], defaultAction = "approve" } }) =>
      escalate.length > 0 || defaultAction !== "approve",
  );
  return {
    allowsAll: denials.length === 0 && !mayAsk && !allowedTools,
    deniesReads,
    confines: hasSandbox && (subjects.has("read") || subjects.has("edit")),
  };
}

function namesWholeTool(rule: string): boolean {
  return !rule.includes("(") || /\(\s*\*+\s*\)$/.test(rule);
}
