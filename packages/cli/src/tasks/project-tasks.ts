// How the task commands reach the tasks: they read the store themselves, and the hub does the rest.
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";

import { projectFolders, StitchworkError } from "@stitchwork/core/base";
import { adoptLineage, callTaskQueue, isNested, type TaskCall } from "@stitchwork/hub";
import type { TaskQueue } from "@stitchwork/tasks";
import { type ConfigPlace, requireCheckout, TaskReader } from "@stitchwork/tasks/read";

import type { CommonFlags } from "../open-gateway.ts";
import { stderr } from "../terminal/output.ts";

type Answer<Name extends TaskCall["method"]> = Promise<Awaited<ReturnType<TaskQueue[Name]>>>;

export class ProjectTasks {
  readonly reader: TaskReader;
  readonly #place: ConfigPlace;
  readonly #roots = new Set<string>();

  constructor({ cwd = ".", config }: CommonFlags) {
    adoptLineage();
    if (isNested(process.env)) {
      throw new StitchworkError(
        "UNAUTHORIZED",
        "An agent that Stitchwork runs cannot use tasks. Do the work yourself, or start a run.",
      );
    }
    if (!existsSync(cwd)) {
      throw new StitchworkError(
        "INVALID_ARGUMENT",
        `There is no folder ${resolve(cwd)}. Create it, or give another.`,
      );
    }
    this.#place = { cwd: realpathSync.native(cwd), configFile: config && resolve(config) };
    this.#roots.add(projectFolders(this.#place.cwd)[0] ?? this.#place.cwd);
    this.reader = new TaskReader({
      env: process.env,
      roots: this.#roots,
      resume: () => this.resume(),
    });
  }

  /** A task's whole id. From here on, its project counts as this one. */
  include(id: string): string {
    const { root, task } = this.reader.find(id);
    this.#roots.add(root);
    return task.id;
  }

  /** Has the hub take up what was interrupted. Looking at tasks must work even where that fails. */
  async resume(): Promise<void> {
    for (const place of this.reader.orphanedConfigs()) {
      await callTaskQueue(place, { method: "resume", args: [] }).catch((error: unknown) => {
        if (!StitchworkError.is(error)) throw error;
        stderr.warn(`The interrupted tasks could not be resumed. ${error.message}`);
      });
    }
  }

  /** Calls the queue, under this folder's config or else under the one that a task was added with. */
  async call<Name extends TaskCall["method"]>(call: TaskCall<Name>, id?: string): Answer<Name> {
    const place = id === undefined ? this.#place : this.placeOf(id);
    await this.resume();
    return callTaskQueue(place, call, warnOfNotices);
  }

  /** Stops a task, even if its checkout or its config is gone or broken. It is not first started. */
  async stop<Name extends "cancel" | "drop">(method: Name, id: string): Answer<Name> {
    const call = { method, args: [id] } as TaskCall<Name>;
    let wasLetIn = false;
    const place = this.#configOf(this.include(id));
    const answer = await callTaskQueue(place, call, (welcome) => {
      wasLetIn = true;
      warnOfNotices(welcome);
    }).catch((error: unknown) => {
      if (wasLetIn) throw error;
      // Any queue can stop any task, and this folder has no config of its own.
      return callTaskQueue({ cwd: this.reader.store.folder }, call);
    });
    await this.resume();
    return answer;
  }

  /** The config that a task was added with. It throws if the task's checkout is gone. */
  placeOf(id: string): ConfigPlace {
    requireCheckout(this.reader.find(id));
    return this.#configOf(this.include(id));
  }

  #configOf(id: string): ConfigPlace {
    const { root, job } = this.reader.store.record(id);
    return {
      cwd: job.config?.cwd ?? root,
      configFile: this.#place.configFile ?? job.config?.configFile,
    };
  }
}

function warnOfNotices({ notices }: { notices: readonly string[] }): void {
  for (const notice of notices) stderr.warn(notice);
}

/** Opens the tasks for a command that only looks at one, and gives its whole id. */
export async function lookAt(
  flags: CommonFlags,
  given: string,
): Promise<{ tasks: ProjectTasks; id: string }> {
  const tasks = new ProjectTasks(flags);
  const id = tasks.include(given);
  await tasks.resume();
  return { tasks, id };
}
