import { existsSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";

import { chosenAgents, vendorOf } from "../agents/accounts.ts";
import { type Lineage, lineageOf } from "../agents/environment.ts";
import type { AgentRegistry } from "../agents/registry.ts";
import { StitchworkError } from "../base/errors.ts";
import { type FolderCopy, inOriginal } from "../base/folder-copy.ts";
import { type Environment, resolvePath, userHome } from "../base/home.ts";
import { isInside, resolveLinks } from "../base/paths.ts";
import type { SessionSettings } from "../model/input.ts";
import {
  isWider,
  type PermissionHandler,
  type PermissionMode,
  stricterOf,
} from "../model/permissions.ts";
import type { VendorRule } from "../model/rule.ts";
import type { SessionInfo } from "../model/session.ts";
import type { GatewaySettings } from "../model/settings.ts";
import type { Protection } from "../permissions/modes.ts";
import type { Sandbox } from "../permissions/sandbox.ts";
import type { CallerRules } from "../permissions/scope.ts";
import { SkillLibrary } from "../skills/library.ts";
import type { CallerOptions } from "./options.ts";
import { protectionOf } from "./protection.ts";

/** The part of a caller that `reconfigure` replaces, all at once. */
export interface CallerSetup {
  readonly options: CallerOptions;
  readonly registry: AgentRegistry;
}

/** One user of a tree of sessions: their agents, their defaults and their bounds. */
export class Caller implements CallerRules {
  readonly name: string;
  /** The folder of work that names none. */
  readonly cwd: string;
  readonly lineage: Lineage;
  readonly ceiling: PermissionMode;
  readonly isAgent: boolean;
  readonly #roots: readonly string[] | undefined;
  #setup: CallerSetup;
  #skills: SkillLibrary;
  #protection: Protection;

  constructor(setup: CallerSetup) {
    const { options, registry } = setup;
    this.name = options.caller ?? "local";
    this.cwd = resolve(options.cwd ?? options.roots?.[0] ?? ".");
    this.lineage = lineageOf(registry.env);
    this.ceiling = this.lineage.ceiling;
    this.isAgent = options.callerIsAgent ?? false;
    this.#roots = options.roots?.map((root) => existingFolder(root));
    this.#setup = setup;
    this.#skills = new SkillLibrary(options.skillFolders ?? []);
    this.#protection = protectionOf(options);
  }

  reconfigure(setup: CallerSetup): void {
    this.#protection = protectionOf(setup.options);
    this.#skills = new SkillLibrary(setup.options.skillFolders ?? []);
    this.#setup = setup;
  }

  get options(): CallerOptions {
    return this.#setup.options;
  }

  get registry(): AgentRegistry {
    return this.#setup.registry;
  }

  get settings(): GatewaySettings {
    return this.registry.settings;
  }

  get skills(): SkillLibrary {
    return this.#skills;
  }

  get protection(): Protection {
    return this.#protection;
  }

  get onPermission(): PermissionHandler | undefined {
    return this.options.onPermission;
  }

  get sandbox(): Sandbox | undefined {
    return this.options.sandboxProvider;
  }

  get env(): Environment {
    return this.registry.env;
  }

  get copy(): FolderCopy | undefined {
    return this.registry.copy;
  }

  get home(): string {
    return userHome(this.env);
  }

  isTrusted(cwd: string): boolean {
    return this.registry.isTrusted(cwd);
  }

  vendorRules(cwd: string): (VendorRule & { owner: string })[] {
    const { registry } = this;
    // A copy may lack the settings that git ignores.
    const folders = [...new Set([cwd, inOriginal(this.copy, cwd)])];
    return registry.adapters.flatMap((adapter) =>
      folders
        .flatMap((folder) => adapter.rules?.(registry.scope(adapter), folder) ?? [])
        .map((rule) => ({
          ...rule,
          owner: adapter.id,
        })),
    );
  }

  privatePaths(): string[] {
    return this.registry.adapters.flatMap(
      (adapter) => adapter.privatePaths?.(this.registry.scope(adapter)) ?? [],
    );
  }

  /** Why commands cannot be confined here, and what to do about it. */
  async sandboxProblem(): Promise<string | undefined> {
    if (!this.sandbox) {
      return 'This gateway has none. Give it `sandboxProvider: systemSandbox()`, or import createGateway from "stitchwork".';
    }
    return this.sandbox.problem(this.env, this.settings.sandbox?.allowDomains ?? []);
  }

  /** Fills in a new session's defaults, and refuses what this caller may not ask for. */
  settle(
    asked: SessionSettings,
    parent: SessionInfo | undefined,
  ): Pick<SessionInfo, "settings" | "ceiling"> {
    const { defaultPermissions } = this.settings;
    const { mode = "persistent", model } = asked;
    const cwd = this.#folderFor(asked.cwd, parent?.settings.cwd);
    const byAgent = parent !== undefined || this.isAgent || this.lineage.depth > 0;
    const chosen = chosenAgents(this.registry, asked, { cwd, byAgent });
    const { agent, prefer = [], exclude = [] } = chosen;
    const modelAgents = typeof model === "object" ? Object.keys(model) : [];
    const vendors = this.registry.adapters.map(vendorOf);
    if (agent !== "auto") this.registry.adapter(agent);
    for (const id of [...exclude, ...modelAgents]) {
      if (!vendors.includes(id)) this.registry.adapter(id);
    }
    const isNameless = agent === "auto" && typeof model === "string";
    if (isNameless && !prefer[0]) {
      const message = `Agents share no model names. Name the agent, or say whose model it is: --model AGENT=${model}, or model: { AGENT: "${model}" }.`;
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }

    this.#checkTools(asked.allowedTools ?? [], agent);

    const ceiling = parent?.settings.permissions ?? this.#widestToGive();
    const isolated = asked.isolation?.permissionMode;
    const wanted = asked.permissions ?? isolated ?? stricterOf(defaultPermissions, ceiling);
    const permissions = stricterOf(wanted, isolated ?? wanted);
    // An MCP server is a command that runs with nobody asked.
    const needed = asked.mcpServers?.length ? "approve-all" : permissions;
    if (isWider(needed, ceiling)) {
      const remedy = parent ? "" : ", or have the user raise maxPermissions";
      const message = `This takes permissions ${needed}, and the most that you may give is ${ceiling}. Ask for less${remedy}.`;
      throw new StitchworkError("UNAUTHORIZED", message);
    }

    const added = asked.addDirs && {
      addDirs: asked.addDirs.map((folder) =>
        this.#folderFor(resolvePath(cwd, folder, this.env), cwd),
      ),
    };
    const withheld = withheldFrom(parent);
    const isolation = withheld && { isolation: { ...asked.isolation, ...withheld } };
    return {
      settings: {
        ...asked,
        ...(isNameless && { model: { [prefer[0]!]: model } }),
        ...isolation,
        ...added,
        ...chosen,
        mode,
        permissions,
        cwd,
      },
      ceiling,
    };
  }

  allowsFolder(path: string): boolean {
    try {
      return (
        this.#roots?.some((root) =>
          isInside(root, inOriginal(this.copy, resolveLinks(this.cwd, path))),
        ) ?? true
      );
    } catch {
      // There is no telling where it leads.
      return false;
    }
  }

  isOwnFolder(realPath: string): boolean {
    return existsSync(this.cwd) && realpathSync.native(this.cwd) === realPath;
  }

  #checkTools(names: readonly string[], agent: string): void {
    const able = this.registry.adapters.filter(
      ({ id, capabilities }) => (agent === "auto" || id === agent) && capabilities.allowedTools,
    );
    const unknown = names.find(
      (name) =>
        able.length > 0 && able.every(({ capabilities }) => capabilities.hasTool?.(name) === false),
    );
    if (unknown === undefined) return;
    const message = `allowedTools: ${agent === "auto" ? "no agent has a" : `${agent} has no`} tool "${unknown}". Use the agent's own name for it.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }

  #widestToGive(): PermissionMode {
    if (!this.isAgent) return this.ceiling;
    const { maxPermissions: max, defaultPermissions: usual } = this.settings;
    return stricterOf(this.ceiling, isWider(usual, max) ? usual : max);
  }

  #folderFor(asked: string | undefined, ofParent: string | undefined): string {
    const roots = this.#roots;
    const base = ofParent ?? this.options.cwd ?? (roots?.length === 1 ? roots[0] : undefined);
    if (roots && base === undefined && !isAbsolute(asked ?? "")) {
      const message = `Give a cwd inside one of the workspace's roots, as a full path: ${roots.join(", ")}.`;
      throw new StitchworkError("INVALID_ARGUMENT", message, { details: { roots } });
    }
    const cwd = existingFolder(resolve(base ?? ".", asked ?? "."));
    if (roots && !this.allowsFolder(cwd)) {
      const message = `${cwd} is outside the workspace. Choose a folder inside ${roots.join(" or ")}.`;
      throw new StitchworkError("UNAUTHORIZED", message, { details: { roots } });
    }
    return cwd;
  }
}

/** What a session was kept from, it must not reach through a subagent. */
function withheldFrom(parent: SessionInfo | undefined): SessionSettings["isolation"] {
  const keys = (["inheritEnvironment", "inheritMcpServers"] as const).filter(
    (key) => parent?.settings.isolation?.[key] === false,
  );
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, false])) : undefined;
}

function existingFolder(path: string): string {
  try {
    if (statSync(path).isDirectory()) return realpathSync.native(path);
  } catch {
    // Missing, unreadable or no folder: the next step is the same.
  }
  const message = `There is no folder ${path}. Create it, or give another cwd.`;
  throw new StitchworkError("INVALID_ARGUMENT", message, { details: { path } });
}
