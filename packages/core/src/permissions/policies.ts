// A session's rules, made ready to be held against the parts of an action.
import { resolve } from "node:path";

import { type FolderCopy, inCopy, inOriginal } from "../base/folder-copy.ts";
import type { ToolAction } from "../model/action.ts";
import type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";
import { parseRule, type Rule, type VendorRule } from "../model/rule.ts";
import { allowsCommand, coversCommand, namesAction, pathMatcher, placesOf } from "./matching.ts";
import { destinationsOf } from "./modes.ts";
import { commandsWithin, type Part } from "./parts.ts";
import { rulesOf } from "./rule-sources.ts";
import type { PermissionScope } from "./scope.ts";

/** What a deny rule for reading also keeps from a file, and what one for editing does. */
const ACCESSES = {
  allow: { read: ["list", "read"], edit: ["write"] },
  deny: { read: ["read", "write", "mention", "alter"], edit: ["write", "alter"] },
};

/** A rule that knows what its paths are relative to. */
export interface BoundRule {
  /** As people know it, with its file if that is a vendor's. */
  readonly label: string;
  readonly about: Rule["about"];
  /** Where the paths that it names lie. */
  readonly places: readonly string[];
  readonly namesPath: (path: string) => boolean;
  readonly matches: (part: Part, action: ToolAction) => boolean;
}

export interface Policy extends Record<"deny" | "approve" | "escalate", readonly BoundRule[]> {
  readonly defaultAction?: PermissionPolicy["defaultAction"];
  /** The most that its author could have allowed by mode. */
  readonly ceiling: PermissionMode;
}

interface Anchor {
  readonly folders: readonly string[];
  readonly home: string;
  readonly copy: FolderCopy | undefined;
}

export function policiesOf(session: PermissionScope, agent: string): Policy[] {
  const { home, copy } = session.caller;
  const { cwd } = session.info.settings;
  const { policies, ofVendors } = rulesOf(session, agent);
  const bound = (wanted: VendorRule["effect"]): BoundRule[] =>
    ofVendors
      .filter(({ effect }) => effect === wanted)
      .flatMap((rule) => bindVendorRule(rule, { folders: [rule.folder ?? cwd], home, copy }));
  return [
    ...policies.map((source) =>
      bindPolicy(
        source.policy,
        { folders: source.folders, home, copy: source.copy },
        source.ceiling,
      ),
    ),
    { deny: bound("deny"), escalate: bound("ask"), approve: [], ceiling: "deny-all" },
  ];
}

function bindPolicy(policy: PermissionPolicy, anchor: Anchor, ceiling: PermissionMode): Policy {
  const bound = (rules: readonly string[] = [], sense: "allow" | "deny"): BoundRule[] =>
    rules.flatMap((rule) => bind(rule, anchor, sense));
  return {
    deny: bound(policy.autoDeny, "deny"),
    approve: bound(policy.autoApprove, "allow"),
    escalate: bound(policy.escalate, "deny"),
    defaultAction: policy.defaultAction,
    ceiling,
  };
}

function bindVendorRule({ rule, file, except = [] }: VendorRule, anchor: Anchor): BoundRule[] {
  const exceptions = except.flatMap((each) => bind(each, anchor, "allow"));
  return bind(rule, anchor, "deny").map((bound) => ({
    ...bound,
    label: `${rule} in ${file}`,
    namesPath: (path) =>
      bound.namesPath(path) && !exceptions.some(({ namesPath }) => namesPath(path)),
    matches: (part, action) =>
      bound.matches(part, action) && !exceptions.some(({ matches }) => matches(part, action)),
  }));
}

/** A rule that allows must fit exactly. One that denies need only fit some reading of the action. */
function bind(
  label: string,
  { folders, home, copy }: Anchor,
  sense: "allow" | "deny",
): BoundRule[] {
  const rule = parseRule(label);
  if ("problem" in rule) return [];
  const { about, text } = rule;
  const isLoose = sense === "deny";
  if (about !== "read" && about !== "edit") {
    return [
      {
        label,
        about,
        places: [],
        namesPath: () => false,
        matches: (part, action) => matchesText(rule, part, action, isLoose),
      },
    ];
  }

  const matchers = folders.map((folder) => pathMatcher(text, folder, home, { isLoose }));
  const mirror = isLoose ? copy : undefined;
  const namesPath = (path: string): boolean =>
    matchers.some((isMatch) => isMatch(path) || (mirror && isMatch(inOriginal(mirror, path))));
  const places = folders.flatMap((folder) => placesOf(text, folder, home));
  function matches({ access, path }: Part): boolean {
    if (path === undefined || !ACCESSES[sense][about as "read" | "edit"].includes(access)) {
      return false;
    }
    const full = path.replace(/^~(?=\/)/, () => home);
    const destinations = destinationsOf(full);
    return isLoose
      ? [resolve(full), ...(destinations ?? [])].some(namesPath)
      : destinations?.every(namesPath) === true;
  }
  return [
    {
      label,
      about,
      places: places.flatMap((place) => [place, ...inCopy(mirror, place)]),
      namesPath,
      matches,
    },
  ];
}

function matchesText(
  { about, text }: Rule,
  { command, access }: Part,
  action: ToolAction,
  isLoose: boolean,
): boolean {
  if (about === "domain") {
    return action.kind === "fetch" && matchesHosts(text, hostsOf(action), isLoose);
  }
  const isScript = command !== undefined || action.kind === "execute";
  if (
    about === "name"
      ? namesAction(text, action, isScript)
      : isScript && (text === "*" || text === action.title.trim())
  ) {
    return true;
  }
  if (!command) return false;
  if (isLoose) {
    return [...commandsWithin(command.words)].some((words) => coversCommand(text, words));
  }
  // Where its output goes is another matter.
  return access !== "write" && allowsCommand(text, command, { isBare: about === "name" });
}

/** The hosts of the addresses that a call names. */
export function hostsOf({ title, input }: ToolAction): string[] {
  const { url } = (input ?? {}) as { url?: unknown };
  const addresses = typeof url === "string" ? [url] : (title.match(/https?:\/\/[^\s"']+/gi) ?? []);
  return addresses.flatMap((address) => URL.parse(address)?.hostname.replace(/\.$/, "") ?? []);
}

function matchesHosts(domain: string, hosts: readonly string[], isLoose: boolean): boolean {
  const fits = (host: string): boolean =>
    domain.startsWith("*") ? host.endsWith(domain.slice(1)) : host === domain;
  return hosts.some(fits) && (isLoose || hosts.every(fits));
}
