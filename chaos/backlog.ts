// A backlog of tasks, added and worked through while the hub and the agents are killed.
import { execFile, execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { findBinary } from "@stitchwork/core/adapter";
import type { Task } from "@stitchwork/tasks";

import { Dice } from "./dice.ts";
import { COMMAND, SECRET, Site } from "./site.ts";
import { type AgentNote, fileFor, promptFor, taskIn } from "./task.ts";

const TASKS_AN_ADD = 10;
const HUB_LIFE_MS = 6000;
const AGENT_KILL_MS = 2000;
const EXIT_LIMIT_MS = 10_000;

/** What is left after a backlog. */
export interface BacklogEvidence {
  readonly count: number;
  readonly hubKills: number;
  /** Each task, with the files in which git says that its branch differs from its base. */
  readonly tasks: (Task & { readonly files: string })[];
  /** The id of each task, for each time that it was announced as ended. */
  readonly endings: string[];
  readonly notes: AgentNote[];
  readonly checkout: { readonly before: string; readonly after: string };
  readonly worktrees: string[];
  readonly processes: string[];
  readonly hasStoredSecret: boolean;
  readonly hubLog: string;
}

const numberOf = ({ title }: Task): number => taskIn(title).number;

/** Each check gives what it found wrong. */
export const BACKLOG_CHECKS: Record<string, (evidence: BacklogEvidence) => string[]> = {
  "the hub was killed during the backlog": ({ hubKills }) => (hubKills > 0 ? [] : ["it never was"]),
  "no task is lost": ({ count, tasks }) =>
    Array.from({ length: count }, (_, number) => number)
      .filter(
        (number) =>
          tasks.filter(
            (task) => numberOf(task) === number && task.state === "done" && task.verified,
          ).length !== 1,
      )
      .map(
        (number) =>
          `${number}: ${JSON.stringify(tasks.filter((task) => numberOf(task) === number))}`,
      ),
  "no task finished twice": ({ tasks, endings, notes }) =>
    tasks
      .filter(
        (task) =>
          endings.indexOf(task.id) !== endings.lastIndexOf(task.id) ||
          notes.some(
            (note) => note.task === numberOf(task) && note.at > (task.endedAt ?? Infinity),
          ),
      )
      .map(({ id }) => id),
  "each branch holds only its own change": ({ tasks }) =>
    tasks
      .filter((task) => task.files !== fileFor(numberOf(task)))
      .map(({ id, files }) => `${id}: ${files}`),
  "the checkout is as it was": ({ checkout }) =>
    checkout.after === checkout.before ? [] : [checkout.after],
  "the backlog left no worktree or process": ({ worktrees, processes }) => [
    ...worktrees,
    ...processes,
  ],
  "the tasks hold no secret, and nothing broke by itself": ({ hasStoredSecret, hubLog }) =>
    [hasStoredSecret ? "a secret is stored" : "", hubLog].filter(Boolean),
};

export async function runBacklog({
  seed,
  count,
  seconds,
}: Record<"seed" | "count" | "seconds", number>): Promise<BacklogEvidence> {
  const site = await Site.create(1_000_000);
  const calm = new AbortController();
  try {
    const project = new Project(site);
    const before = project.status();
    const kills = killHubs(site, project, new Dice(seed, "hub"), calm.signal);
    const agentKills = killAgents(site, new Dice(seed, "agents"), calm.signal);

    let tasks: Task[] = [];
    for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline;) {
      // An add whose answer was lost may or may not have happened, and only the list can tell.
      const known = new Set((tasks = await project.tasks("list")).map(numberOf));
      const missing = Array.from({ length: count }, (_, number) => number).filter(
        (number) => !known.has(number),
      );
      if (missing.length > 0) await project.add(missing.slice(0, TASKS_AN_ADD));
      else if (tasks.every(({ endedAt }) => endedAt)) break;
      else await project.tasks("wait", "--timeout", "5");
    }
    calm.abort();
    const [hubKills] = await Promise.all([kills, agentKills]);
    await site.sandbox.survivors(EXIT_LIMIT_MS);

    const folder = join(site.sandbox.home, ".stitchwork/tasks");
    const stored = readdirSync(folder).filter((name) => name.startsWith("tasks.db"));
    return {
      count,
      hubKills,
      tasks: tasks.map((task) => ({
        ...task,
        files: project.git("diff", "--name-only", task.base, task.branch),
      })),
      endings: project.ended(),
      notes: site.read("agents.jsonl"),
      checkout: { before, after: project.status() },
      worktrees: readdirSync(join(folder, "worktrees")),
      processes: site.processes(),
      hasStoredSecret: stored.some((name) => readFileSync(join(folder, name)).includes(SECRET)),
      hubLog: readFileSync(site.workspace.logPath, "utf8"),
    };
  } finally {
    calm.abort();
    await site.close();
  }
}

/** The site's folder as a repository, and its user's commands there. */
class Project {
  readonly endings: string;
  readonly #site: Site;
  readonly #options: { cwd: string; env: Record<string, string>; maxBuffer: number };

  constructor(site: Site) {
    const programs = join(site.root, "bin");
    mkdirSync(programs);
    for (const name of ["git", "cp"]) {
      symlinkSync(findBinary(name, process.env) ?? name, join(programs, name));
    }
    this.endings = join(site.root, "endings");
    this.#site = site;
    this.#options = {
      cwd: site.cwd,
      env: { ...site.envOf("tasks"), PATH: programs },
      maxBuffer: Infinity,
    };

    const tasks = {
      permissions: "approve-edits",
      verify: "test -f node_modules/lib -a -f task-*.txt",
      notify: `echo $STITCHWORK_TASK_ID >> ${this.endings}`,
    };
    const file = join(site.sandbox.home, ".stitchwork/config.json");
    writeFileSync(
      file,
      JSON.stringify({ ...(JSON.parse(readFileSync(file, "utf8")) as object), tasks }),
    );
    mkdirSync(join(site.cwd, "node_modules"));
    writeFileSync(join(site.cwd, "node_modules/lib"), "");
    writeFileSync(join(site.cwd, "notes.txt"), "Uncommitted.\n");
    this.git("init", "-q");
  }

  git(...args: string[]): string {
    return execFileSync("git", args, { ...this.#options, encoding: "utf8" }).trim();
  }

  /** The ids that `notify` has announced. */
  ended(): string[] {
    return existsSync(this.endings) ? readFileSync(this.endings, "utf8").split("\n") : [];
  }

  status(): string {
    return `${this.git("status", "--porcelain")}\n${this.git("worktree", "list")}`;
  }

  async add(numbers: readonly number[]): Promise<void> {
    const file = join(this.#site.root, "backlog.md");
    writeFileSync(
      file,
      numbers.map((number) => `- [ ] ${promptFor({ number, twist: "write" })}\n`).join(""),
    );
    await this.tasks("add", "--file", file).catch(() => {});
  }

  /** The tasks that a command prints, whatever its exit code. */
  tasks(...args: string[]): Promise<Task[]> {
    return new Promise((resolve, reject) => {
      execFile(
        process.execPath,
        [...COMMAND, "task", ...args, "--json"],
        this.#options,
        (_, stdout, stderr) => {
          const { tasks } = JSON.parse(stdout || "{}") as { tasks?: Task[] };
          if (tasks) resolve(tasks);
          else reject(new Error(stderr));
        },
      ).stdin?.end();
    });
  }
}

/** After the first, each hub gets to end a task. On a busy machine, none would live long enough. */
async function killHubs(
  site: Site,
  project: Project,
  dice: Dice,
  calm: AbortSignal,
): Promise<number> {
  let kills = 0;
  let endedAtLastKill = -1;
  while (await pause(HUB_LIFE_MS / 2 + dice.below(HUB_LIFE_MS), calm)) {
    const ended = project.ended().length;
    if (ended === endedAtLastKill || !site.signalHub("SIGKILL")) continue;
    kills++;
    endedAtLastKill = ended;
  }
  return kills;
}

/** It spares `steady`, since a task whose every agent dies has rightly failed. */
async function killAgents(site: Site, dice: Dice, calm: AbortSignal): Promise<void> {
  while (await pause(dice.below(2 * AGENT_KILL_MS), calm)) {
    const busy = site
      .read<AgentNote>("agents.jsonl")
      .findLast(({ step, agent }) => step === "began" && agent !== "steady");
    site.signal(busy?.pid, "SIGKILL");
  }
}

function pause(ms: number, calm: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal: calm }).catch(() => false);
}
