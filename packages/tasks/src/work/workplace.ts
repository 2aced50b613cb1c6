import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";

import type { CommandResult, Gateway } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

import type { Repository } from "../git/repository.ts";
import { type Recipe, Worktree } from "../git/worktree.ts";
import type { TaskRecord } from "../read/record.ts";
import type { QueueContext } from "./context.ts";

const REPORTED_LINES = 20;

/** The worktree is then as the set-up left it. */
export interface FailedBuild {
  readonly built: string[];
  /** Undefined if the set-up fails there without the change too, as when it needs the network. */
  readonly result: CommandResult | undefined;
}

/** A worktree as one task uses it: set up in that task's way, and under its rules. */
export class Workplace {
  readonly worktree: Worktree;
  /** Where the task's own folder lies in the worktree. */
  readonly cwd: string;
  readonly #context: QueueContext;
  readonly #record: TaskRecord;
  readonly #signal: AbortSignal | undefined;
  #gateway: Gateway | undefined;

  constructor(context: QueueContext, record: TaskRecord, worktree: Worktree, signal?: AbortSignal) {
    this.worktree = worktree;
    this.cwd = join(worktree.path, relative(record.root, record.task.cwd));
    this.#context = context;
    this.#record = record;
    this.#signal = signal;
  }

  /** Whoever resumes a task, it has the rights of the one who added it. */
  get gateway(): Gateway {
    const { root, job } = this.#record;
    const copy = { of: root, at: this.worktree.path };
    return (this.#gateway ??= this.#context.gateway.with({
      copy,
      callerIsAgent: job.byAgent,
      roots: undefined,
    }));
  }

  /** See {@link Worktree.show}. */
  show(commit: string, options?: { isExact: boolean }): Promise<string[]> {
    const { task, job } = this.#record;
    const recipe: Recipe = {
      head: task.base,
      origin: job.origin,
      copy: job.copy,
      setUp: () => this.#setUp(),
    };
    return this.worktree.show(commit, recipe, options);
  }

  check(command: string): Promise<CommandResult> {
    const { permissions, deny, addDirs, timeoutSeconds } = this.#record.job.settings;
    return this.gateway.exec({
      command,
      cwd: this.cwd,
      permissions,
      deny,
      addDirs,
      timeoutSeconds,
      signal: this.#signal,
    });
  }

  /**
   * Builds again, from the commit that is shown, what the set-up built from the user's files. It runs
   * an agent's code, so it is held as a check is. Undefined if there was nothing, or that has worked.
   */
  async rebuild(commit: string): Promise<FailedBuild | undefined> {
    const { setup, origin } = this.#record.job;
    if (!setup) return undefined;
    const built = await this.worktree.removeBuilt();
    const result = built.length > 0 ? await this.check(setup) : undefined;
    if (!result?.fault) return undefined;

    await this.show(origin);
    await this.worktree.removeBuilt();
    const isOwnFault = !(await this.check(setup)).fault;
    await this.show(commit);
    const fault = `was not run, because the set-up \`${setup}\` ${result.fault}`;
    return { built, result: isOwnFault ? { ...result, fault } : undefined };
  }

  async #setUp(): Promise<void> {
    const { setup: command, byAgent } = this.#record.job;
    mkdirSync(this.cwd, { recursive: true });
    if (!command) return;
    // The user's own command, on the user's own files, may need the network. An agent may have written both.
    const result = byAgent
      ? await this.check(command)
      : await this.#context.gateway
          .with({ callerIsAgent: false, roots: undefined })
          .exec({ command, cwd: this.cwd, permissions: "approve-all", signal: this.#signal });
    if (result.fault) throw new Error(`The set-up ${describeFault(command, result)}`);
  }
}

export function worktreeOf(
  { store }: QueueContext,
  repository: Repository,
  id: string,
  use: "work" | "merge" = "work",
): Worktree {
  return new Worktree(repository, store.folder, use === "work" ? id : `${id}-${use}`);
}

/** Removes a task's worktree, and throws if that would lose work. */
export async function removeSavedWorktree(
  context: QueueContext,
  repository: Repository,
  id: string,
): Promise<void> {
  const worktree = worktreeOf(context, repository, id);
  if (worktree.isLent) {
    const message = `${worktree.path} holds work that is on no branch. Take what you need, then delete that folder.`;
    throw new StitchworkError("TASK_BUSY", message);
  }
  await worktree.remove();
}

/** A command that failed, with the end of its output. */
export function describeFault(command: string, { fault, output }: CommandResult): string {
  return [`\`${command}\` ${fault}.`, ...output.split("\n").slice(-REPORTED_LINES)]
    .join("\n")
    .trim();
}
