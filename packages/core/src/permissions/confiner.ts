// Holds the commands of one attempt to what their mode and the deny rules allow.
import { existsSync, lstatSync, mkdirSync, mkdtempSync, readlinkSync, renameSync } from "node:fs";
import { join } from "node:path";

import { resolvePath } from "../base/home.ts";
import { isInside } from "../base/paths.ts";
import { projectFolders } from "../base/project.ts";
import { liesIn } from "./modes.ts";
import type { Bounds, Launcher } from "./sandbox.ts";
import type { PermissionScope } from "./scope.ts";
import { real, type Survey, type Territory } from "./territory.ts";

const NOTHING: Survey = { secret: [], unreadable: [], unchangeable: [], protected: [] };

export class Confiner {
  /** The secret files in the working folders that the latest launcher hides. */
  hiddenSecrets: readonly string[] = [];

  readonly #session: PermissionScope;
  readonly #territory: Territory;
  readonly #launchers: Launcher[] = [];
  /** For each protected path that no mount can hold, the link that was there, or else "". */
  readonly #reserved = new Map<string, string>();
  readonly #reported = new Set<string>();

  constructor(session: PermissionScope, territory: Territory) {
    this.#session = session;
    this.#territory = territory;
  }

  /** The launcher for a command, if anything is to be kept from it. Only one that `searches` can meet a file that it does not name. */
  async launcherFor(level: Bounds["level"], { searches = true } = {}): Promise<string | undefined> {
    const { sandbox } = this.#session.caller;
    if (level === "open" && !this.#territory.hasDeniedPaths) return undefined;
    const survey = searches ? await this.#territory.survey() : NOTHING;
    const bounds = this.#boundsOf(level, survey);
    this.hiddenSecrets = survey.secret.filter(
      (path) => bounds.denied.includes(path) && liesIn(this.#territory.folders, path),
    );
    if (!sandbox || (level === "open" && bounds.denied.length + bounds.readOnly.length === 0)) {
      return undefined;
    }
    for (const path of bounds.reserved) {
      this.#reserved.set(path, this.#reserved.get(path) ?? stateOf(path));
    }

    const launcher = await sandbox.prepare(
      bounds,
      mkdtempSync(join(this.#session.tempFolder(), "x")),
    );
    this.#launchers.push(launcher);
    return launcher.path;
  }

  /** Someone has allowed a change to these paths, or with none to any. */
  release(paths?: readonly string[]): void {
    for (const reserved of this.#reserved.keys()) {
      if (!paths || paths.some((path) => isInside(reserved, path))) this.#reserved.delete(reserved);
    }
  }

  /** Sets aside what has appeared in a protected place, and gives what the user has not yet been told. */
  inspect(): string[] {
    const intruders = [...this.#reserved].filter(
      ([path, before]) => ![before, ""].includes(stateOf(path)),
    );
    const moved = intruders.map(([path]) => {
      const aside = existsSync(`${path}.blocked`)
        ? `${path}.blocked-${Date.now()}`
        : `${path}.blocked`;
      renameSync(path, aside);
      return `A confined command made the protected path ${path}, so it is now ${aside}. Read it before you rename it back.`;
    });
    const notes = this.#launchers.flatMap((launcher) => launcher.notes());
    return [
      ...moved,
      ...notes.filter((note) => !this.#reported.has(note) && this.#reported.add(note)),
    ];
  }

  close(): void {
    for (const launcher of this.#launchers) launcher.close();
  }

  #boundsOf(level: Bounds["level"], survey: Survey): Bounds {
    const { caller, info } = this.#session;
    const { folders, readable, opened, logins } = this.#territory;
    const {
      allowWrite = [],
      allowDomains = [],
      allowEnv = [],
    } = (level === "write" && caller.settings.sandbox) || {};
    const writable =
      level === "write"
        ? [
            ...folders,
            ...real(allowWrite.map((path) => resolvePath(info.settings.cwd, path, caller.env))),
          ]
        : [];
    const guarded =
      level === "write"
        ? [...survey.protected, ...survey.unchangeable].filter((path) => liesIn(writable, path))
        : [];
    const temp = join(this.#session.tempFolder(), "tmp");
    mkdirSync(temp, { recursive: true });
    return {
      level,
      env: caller.env,
      // Git needs the whole of its repository.
      readable: [
        ...folders.map((folder) => projectFolders(folder)[0] ?? folder),
        ...folders,
        ...readable,
        ...opened,
      ],
      writable,
      readOnly: real(level === "open" ? survey.unchangeable : guarded).filter(existsSync),
      reserved: guarded.filter((path) => stateOf(path) !== "file"),
      logins,
      denied: [...survey.unreadable, ...(level === "open" ? [] : survey.secret)].filter(existsSync),
      temp,
      allowDomains,
      allowEnv,
    };
  }
}

function stateOf(path: string): string {
  try {
    return lstatSync(path).isSymbolicLink() ? `link to ${readlinkSync(path)}` : "file";
  } catch {
    return "";
  }
}
