// Which agents belong in a folder, and which of a vendor's accounts stands for it there.
import { existsSync, realpathSync } from "node:fs";

import type { Adapter } from "../adapter/adapter.ts";
import { StitchworkError } from "../base/errors.ts";
import { inOriginal } from "../base/folder-copy.ts";
import { type Environment, resolvePath } from "../base/home.ts";
import { isInside } from "../base/paths.ts";
import type { SessionSettings } from "../model/input.ts";
import type { SettingsInForce } from "../model/session.ts";
import { AgentRegistry } from "./registry.ts";

export function vendorOf({ id, vendor = id }: Adapter): string {
  return vendor;
}

/** The agents as one folder sees them. */
export class Accounts {
  readonly #registry: AgentRegistry;
  /** The agents that list the folder, the one that lists it most closely first. */
  readonly #local: Adapter[];

  constructor(registry: AgentRegistry, given: string) {
    const cwd = inOriginal(registry.copy, given);
    const closeness = ({ id }: Adapter): number => {
      const folders =
        registry.settingsOf(id).folders?.map((folder) => realFolder(folder, registry.env)) ?? [];
      return Math.max(
        0,
        ...folders.filter((folder) => isInside(folder, cwd)).map(({ length }) => length),
      );
    };
    this.#registry = registry;
    this.#local = registry.adapters.filter(closeness).sort((a, b) => closeness(b) - closeness(a));
  }

  /** The agent that an id stands for here when the user has not just named it. Undefined if none belongs. */
  standIn(id: string): string | undefined {
    const adapter = this.#registry.adapter(id);
    const usual = this.#usualFor(vendorOf(adapter));
    if (id === vendorOf(adapter)) return usual?.id;
    // An account with no folders belongs wherever no other agent has been given the work.
    const isFree = this.#local.length === 0 && !this.#registry.settingsOf(id).folders;
    return isFree || this.#local.includes(adapter) ? id : undefined;
  }

  /** Why `auto` leaves an agent out. `chosen` holds the agents that the work has been on, and then those that the user prefers. */
  obstacle(adapter: Adapter, chosen: readonly string[]): string | undefined {
    const { id } = adapter;
    const vendor = vendorOf(adapter);
    const isOfVendor = (each: string): boolean =>
      this.#registry.adapters.some((known) => known.id === each && vendorOf(known) === vendor);
    const own = chosen.find(isOfVendor) ?? this.#usualFor(vendor)?.id;
    if (own === id) return undefined;
    if (own) return `${own} is the ${vendor} account for this work`;
    return this.#local.length > 0
      ? `work in this folder stays with ${this.#local.map((each) => each.id).join(", ")}; name it, or add the folder to agents.${id}.folders`
      : "this is not one of its folders; name it";
  }

  #usualFor(vendor: string): Adapter | undefined {
    const ofVendor = (this.#local.length > 0 ? this.#local : this.#registry.adapters).filter(
      (each) => vendorOf(each) === vendor,
    );
    if (this.#local.length > 0) return ofVendor[0];
    return (
      ofVendor.find(({ id }) => id === vendor) ??
      ofVendor.find(({ id }) => !this.#registry.settingsOf(id).folders)
    );
  }
}

/** The agent, and the preferences, of a request, once the config and the folder have had their say. */
export function chosenAgents(
  registry: AgentRegistry,
  asked: SessionSettings,
  { cwd, byAgent }: { cwd: string; byAgent: boolean },
): Pick<SettingsInForce, "agent" | "prefer" | "exclude"> {
  const { defaultAgent, prefer: usual, exclude: never = [] } = registry.settings;
  const accounts = new Accounts(registry, cwd);
  function named(id: string): string {
    // Only the user can take work out of its folders' agents.
    const own = id === "auto" || !byAgent ? id : accounts.standIn(id);
    if (own) return own;
    throw new StitchworkError(
      "UNAUTHORIZED",
      `The user's config keeps ${id} out of ${cwd}. Use auto.`,
    );
  }
  const byDefault = defaultAgent === "auto" ? undefined : accounts.standIn(defaultAgent);
  const agent = asked.agent === undefined ? (byDefault ?? "auto") : named(asked.agent);
  const own = asked.prefer?.map((id) => accounts.standIn(id) ?? named(id));
  const prefer = own ?? usual?.flatMap((id) => accounts.standIn(id) ?? []);
  const exclude = [
    ...new Set([
      ...(asked.exclude ?? []),
      ...never.filter((id) => byAgent || !asked.prefer?.includes(id)),
    ]),
  ];
  return { agent, ...(prefer && { prefer }), ...(exclude.length > 0 && { exclude }) };
}

function realFolder(folder: string, env: Environment): string {
  const path = resolvePath(".", folder, env);
  return existsSync(path) ? realpathSync.native(path) : path;
}
