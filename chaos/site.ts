// The throwaway user whom the chaos befalls: their config, files and processes.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { readHubRecord, type Workspace, workspaceOf } from "@stitchwork/hub";

import { createSandbox, type Sandbox } from "../e2e/support/sandbox.ts";

/** In every client's environment. */
export const SECRET = "sk-chaos-7c1d09e4b2";

/** `steady` never refuses, `flaky` meets its vendor's limit, and `scarce` has a configured one. */
const AGENTS = ["steady", "flaky", "scarce"];

/** How Node runs `stitchwork` from source. The hub inherits the flags. */
export const COMMAND: readonly string[] = [
  "--conditions=@stitchwork/source",
  "--expose-gc",
  `--import=${import.meta.resolve("./heap-probe.ts")}`,
  join(import.meta.dirname, "../packages/cli/src/main.ts"),
];

export class Site {
  readonly sandbox: Sandbox;
  readonly root: string;
  readonly cwd: string;
  readonly workspace: Workspace;
  readonly ledgerPath: string;
  readonly agentLog: string;
  /** What the clients have written to stderr. */
  stderr = "";
  /** The command lines of what the hubs have started, by id. A watchdog has no HOME to find it by. */
  readonly #hubChildren = new Map<string, string>();

  static async create(requestLimit: number): Promise<Site> {
    return new Site(await createSandbox([]), requestLimit);
  }

  private constructor(sandbox: Sandbox, requestLimit: number) {
    const home = join(sandbox.home, ".stitchwork");
    this.sandbox = sandbox;
    this.root = dirname(sandbox.home);
    this.cwd = sandbox.project();
    this.workspace = workspaceOf([this.cwd], sandbox.env);
    this.ledgerPath = join(home, "ledger.db");
    this.agentLog = join(this.root, "agents.jsonl");

    const agents = AGENTS.map((id) => {
      const args = [join(import.meta.dirname, "agent.ts"), id, this.agentLog];
      const limits = id === "scarce" ? { requests: requestLimit } : undefined;
      return [id, { command: process.execPath, args, limits }] as const;
    });
    // A creation whose answer was lost leaves a session that nobody destroys.
    const config = { agents: Object.fromEntries(agents), limits: { maxSubagents: 200 } };
    mkdirSync(home);
    writeFileSync(join(home, "config.json"), JSON.stringify(config));
  }

  /** A client's whole environment. No real agent is on its PATH. */
  envOf(client: string): Record<string, string> {
    return {
      ...this.sandbox.env,
      PATH: this.cwd,
      NODE_NO_WARNINGS: "1",
      NODE_COMPILE_CACHE: join(import.meta.dirname, "../node_modules/.cache/chaos"),
      CHAOS_CLIENT: client,
      CHAOS_SECRET: SECRET,
    };
  }

  /** Signals a process only if it lives and is this sandbox's, and says whether it did. */
  signal(pid: number | undefined, signal: NodeJS.Signals): boolean {
    if (!readProc(pid, "environ").split("\0").includes(`HOME=${this.sandbox.home}`)) return false;
    try {
      return process.kill(Number(pid), signal);
    } catch {
      return false;
    }
  }

  /** Notes the hub's children first, so that any that outlives it is found. */
  signalHub(signal: NodeJS.Signals): boolean {
    const pid = readHubRecord(this.workspace)?.pid;
    for (const child of readProc(pid, `task/${pid}/children`).split(" ")) {
      this.#hubChildren.set(child, readProc(child, "cmdline"));
    }
    return this.signal(pid, signal);
  }

  /** The command lines of this user's live processes. */
  processes(): string[] {
    const orphans = [...this.#hubChildren].filter(
      ([pid, command]) => pid && command && readProc(pid, "cmdline") === command,
    );
    return [...this.sandbox.processes(), ...orphans.map(([, command]) => command.slice(-80))];
  }

  /** The lines of a log in the sandbox. */
  read<Line>(name: "agents.jsonl" | "heap.jsonl"): Line[] {
    const path = join(this.root, name);
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
    return lines.slice(0, -1).map((line) => JSON.parse(line) as Line);
  }

  async close(): Promise<void> {
    for (const pid of this.sandbox.pids(() => true)) this.signal(Number(pid), "SIGKILL");
    await this.sandbox.close();
  }
}

/** Empty once the process has ended. */
function readProc(pid: number | string | undefined, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}
