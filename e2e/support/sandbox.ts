// A throwaway user: a new HOME, an environment built from nothing, and model servers on loopback.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { type Dialect, type ModelServer, startModelServer } from "./model-server.ts";

const LINGER_MS = 5000;

export const CLI_FOLDER = join(import.meta.dirname, "..", "node_modules", ".bin");

/** A folder of `e2e`, such as `oldest`, whose CLIs stand in for the pinned ones. */
export const CLI_SET = process.env.E2E_CLIS;
const STAND_INS = CLI_SET ? [join(import.meta.dirname, "..", CLI_SET, "node_modules", ".bin")] : [];

export interface Sandbox {
  readonly home: string;
  /** The whole environment for a gateway or a command. */
  readonly env: Record<string, string>;
  model(agent: string): ModelServer;
  /** A new empty folder to work in. */
  project(): string;
  /** The command lines of the live processes that have this sandbox's HOME. Linux only. */
  processes(): string[];
  /** The ids of those whose command line matches. */
  pids(matches: (command: string) => boolean): string[];
  /** Waits for them all to end, and gives those that are left when patience runs out. */
  survivors(patienceMs: number): Promise<string[]>;
  close(): Promise<void>;
}

export async function createSandbox(dialects: readonly Dialect[]): Promise<Sandbox> {
  // Codex refuses to set up its helpers in a home under the temp folder.
  const base = join(homedir(), ".cache", "stitchwork-e2e");
  mkdirSync(base, { recursive: true });
  const root = realpathSync(mkdtempSync(join(base, "user-")));
  const home = join(root, "home");
  mkdirSync(home);

  const models = await Promise.all(dialects.map((dialect) => startModelServer(dialect, home)));
  const env = {
    HOME: home,
    TMPDIR: mkdtempSync(join(root, "tmp-")),
    PATH: [...STAND_INS, CLI_FOLDER, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    LANG: "C.UTF-8",
    // The CLIs that run on Node.js then start a fifth sooner. A benchmark must see them as they are.
    ...(process.env.VITEST && { NODE_COMPILE_CACHE: join(base, "..", "stitchwork-e2e-code") }),
  };
  for (const model of models) Object.assign(env, model.env);
  const processes = (): string[] =>
    readdirSync("/proc").flatMap((pid) => commandWithHome(pid, home));

  async function survivors(patienceMs: number): Promise<string[]> {
    const deadline = performance.now() + patienceMs;
    while (true) {
      const left = processes();
      if (left.length === 0 || performance.now() > deadline) return left;
      await sleep(50);
    }
  }

  return {
    home,
    env,
    model(agent) {
      const found = models.find((model) => model.agent === agent);
      if (!found) throw new Error(`This sandbox has no model server for ${agent}.`);
      return found;
    },
    project: () => mkdtempSync(join(root, "project-")),
    processes,
    pids: (matches) =>
      readdirSync("/proc").filter((pid) => commandWithHome(pid, home).some(matches)),
    survivors,
    async close() {
      // A hub outlives its last client by a moment, and its agents would write their files again.
      await survivors(LINGER_MS);
      await Promise.all(models.map((model) => model.close()));
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

function commandWithHome(pid: string, home: string): string[] {
  try {
    const variables = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
    if (!variables.includes(`HOME=${home}`)) return [];
    return [readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim()];
  } catch {
    return [];
  }
}
