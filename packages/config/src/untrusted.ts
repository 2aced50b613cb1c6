// The allow-list: what a project's config may do before the user has trusted it.
import { isDeepStrictEqual } from "node:util";

import { PERMISSION_MODES } from "@stitchwork/core/adapter";
import { isInside } from "@stitchwork/core/base";
import { gatewaySettingsSchema } from "@stitchwork/core/schemas";

import { isObject, merge } from "./merge.ts";
import { realPath } from "./places.ts";
import type { ConfigFile } from "./schema.ts";

/** Whether a project's value is at least as strict as the one in force. */
type Rule = (value: unknown, current: unknown) => boolean;

const lower: Rule = (value, current) => Number(value) <= Number(current ?? Infinity);
const modes: readonly unknown[] = PERMISSION_MODES;
const stricter: Rule = (value, current) => modes.indexOf(value) <= modes.indexOf(current);

// Left out on purpose: `enabled: false`, because with the subscriptions off `auto` would turn to
// an agent that bills per token, and `cooldownMinutes`, because holds reach other projects.
const RULES: Readonly<Record<string, Rule>> = {
  // With none set, a run that is billed per token has an hour, which a project must not raise.
  timeoutSeconds: (value, current) =>
    value !== null && lower(value, current === undefined ? 3600 : current),
  idleSeconds: lower,
  permissionTimeoutSeconds: lower,
  maxFallbacks: lower,
  "limits.*": lower,
  "agents.*.limits.tokens": lower,
  "agents.*.limits.requests": lower,
  // The same limit over a shorter window allows more.
  windowMinutes: (value, current) => Number(value) >= Number(current),
  defaultPermissions: stricter,
  maxPermissions: stricter,
  nonInteractivePermissions: (value) => value === "fail",
  history: (value) => value === false,
  outsideUsage: (value) => value === true,
  "permissionPolicy.autoDeny": () => true,
};

/** The situation that an untrusted file is judged in. */
export interface Surroundings {
  readonly user: ConfigFile;
  readonly root: string;
  /** The agents that exist without the project's file, and whether each is on by default. */
  readonly agents: ReadonlyMap<string, boolean>;
}

/** Splits an untrusted project's config into what applies and the keys that do not. */
export function restrict(
  project: ConfigFile,
  { user, root, agents }: Surroundings,
): { allowed: ConfigFile; skipped: string[] } {
  const defaults = [...agents].map(([id, enabled]) => [id, { enabled, binary: id, extraArgs: [] }]);
  const inForce = merge<object>(
    { ...gatewaySettingsSchema.parse({}), agents: Object.fromEntries(defaults) },
    user,
  );
  const skipped: string[] = [];

  function sift(wanted: object, current: unknown, parent: readonly string[]): object {
    const entries = Object.entries(wanted).flatMap(([key, value]): [string, unknown][] => {
      const path = [...parent, key];
      const name = path.join(".");
      const now = isObject(current) && Object.hasOwn(current, key) ? current[key] : undefined;
      if (value === undefined || key.startsWith("$") || isDeepStrictEqual(value, now)) return [];
      if (
        isObject(value) &&
        (now !== undefined || key === "limits" || name === "permissionPolicy")
      ) {
        return [[key, sift(value, now, path)]];
      }
      if (name === "skillsDir" ? liesInside(root, String(value)) : ruleFor(path)?.(value, now)) {
        return [[key, value]];
      }
      skipped.push(name);
      return [];
    });
    return Object.fromEntries(entries.filter(([, value]) => !isDeepStrictEqual(value, {})));
  }

  const allowed: ConfigFile = sift(project, inForce, []);
  for (const [id, agent] of Object.entries(allowed.agents ?? {})) {
    const own = user.agents?.[id];
    // A limit on a key is also consent to per-token bills, which only the user can give.
    const consents = own?.billing === "api" || own?.limits?.tokens || own?.limits?.requests;
    if (!consents) agent.allowMetered = own?.allowMetered ?? false;
  }
  return { allowed, skipped };
}

function ruleFor(path: readonly string[]): Rule | undefined {
  const patterns = [path, ...(path.length > 1 ? [path.with(1, "*")] : [])].map((each) =>
    each.join("."),
  );
  return Object.entries(RULES).find(([pattern]) => patterns.includes(pattern))?.[1];
}

function liesInside(root: string, folder: string): boolean {
  const real = realPath(folder);
  return real !== root && isInside(root, real);
}
