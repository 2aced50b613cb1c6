// One stretch of work on a task: from its worktree, through an agent and the check, to its branch.
import type { AroundVerify, CommandResult, RunRequest, RunResult } from "@stitchwork/core";
import { nameSome, unlessAborted } from "@stitchwork/core/base";
import { isBilled } from "@stitchwork/core/transcript";

import { moveBranch } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Ending, Job, TaskRecord } from "../read/record.ts";
import type { QueueContext } from "./context.ts";
import { startFrom } from "./lineage.ts";
import { followUpPrompt, openingPrompt, routingOf } from "./requests.ts";
import { describeChanges, warningsAboutIgnored } from "./review-notes.ts";
import { titleOf } from "./title.ts";
import { Workplace, worktreeOf } from "./workplace.ts";

/** A wait that is longer gives up the task's place, so that tasks for other agents can run. */
const LONGEST_WAIT_IN_PLACE_MS = 60_000;

const MOST_CRASHES = 3;
/** At a shutdown an agent may be ended a moment before its queue. */
const CRASH_PAUSE_MS = 3000;

/** A task that cannot go on just now. */
export interface Pause {
  readonly state: "waiting";
  readonly reason: string;
  readonly pause: Job["pause"];
}

export class TaskRun {
  readonly #context: QueueContext;
  readonly #repository: Repository;
  readonly #id: string;
  readonly #signal: AbortSignal;
  readonly #worktree: Worktree;
  /** The commit on which the check has passed, and whether it saw nothing older. */
  #passed: { readonly commit: string; readonly isExact: boolean } | undefined;

  constructor(context: QueueContext, repository: Repository, id: string, signal: AbortSignal) {
    this.#context = context;
    this.#repository = repository;
    this.#id = id;
    this.#signal = signal;
    this.#worktree = worktreeOf(context, repository, id);
  }

  async work(): Promise<Ending | Pause> {
    const place = await this.#prepare();
    const { result, pause } = await this.#runAgent(place);
    this.#note(result);
    if (pause) return pause;
    if (result.failure?.crashed && result.agent) {
      const { crashes = 0 } = this.#update(({ job }) => (job.crashes = (job.crashes ?? 0) + 1)).job;
      const rest = { agents: [result.agent], until: Date.now() + CRASH_PAUSE_MS };
      if (crashes < MOST_CRASHES) {
        return { state: "waiting", reason: result.failure.message, pause: rest };
      }
    }
    if (result.failure) {
      const reason = result.failure.message.replace(" Follow up, or undo the changes.", "");
      return { state: result.failure.kind === "cancelled" ? "cancelled" : "failed", reason };
    }

    if (!this.#passed) await this.save();
    const unresolved = await this.#findMarkers();
    if (unresolved.length > 0) {
      return {
        state: "failed",
        reason: `Conflict markers are left in ${nameSome(unresolved, 5)}.`,
      };
    }
    this.#update(({ task, job }) => {
      task.verified = this.#passed?.commit === task.commit && this.#passed.isExact;
      job.conflicts = undefined;
    });
    return { state: "done" };
  }

  /** Commits what the worktree holds. A round of work is one commit, however often it is saved. */
  async save(): Promise<void> {
    const { store } = this.#context;
    const repository = this.#repository;
    const worktree = this.#worktree;
    if (!worktree.isLent) return;
    const { task, job } = this.#record;
    const { tree, unsaved } = await worktree.read();
    if (tree !== (await repository.treeOf(task.commit))) {
      const subject =
        job.parent === task.base
          ? task.title
          : titleOf(job.messages[job.sentCount - 1] ?? task.title);
      const commit = await repository.commit(tree, job.parent ?? task.commit, subject);
      const branch = await moveBranch(repository, task, commit, { tasksFolder: store.folder });
      const changes = await describeChanges(repository, task, commit);
      this.#update((record) => Object.assign(record.task, { commit, branch }, changes));
    }
    const keptAt = store.ignoredFolder(this.#id);
    const notes = warningsAboutIgnored(await worktree.keepIgnored(keptAt), keptAt);
    if (notes.length > 0) this.#update((record) => record.task.warnings.push(...notes));
    if (unsaved) throw unsaved;
  }

  get #record(): TaskRecord {
    return this.#context.store.record(this.#id);
  }

  #update(change: (record: TaskRecord) => void): TaskRecord {
    return this.#context.store.update(this.#id, change);
  }

  async #prepare(): Promise<Workplace> {
    const { store } = this.#context;
    const repository = this.#repository;
    const queued = this.#record;
    if (queued.task.after && !queued.job.ancestors) {
      await startFrom(store, repository, queued, store.record(queued.task.after));
    }

    const worktree = this.#worktree;
    // Between rounds, the user may have committed to the branch.
    const tip = queued.job.parent ? undefined : await repository.tipOf(this.#record.task.branch);
    const record = this.#update(({ task, job }) => {
      task.commit = tip ?? task.commit;
      task.worktree = worktree.path;
      job.parent ??= task.commit;
    });
    const place = new Workplace(this.#context, record, worktree, this.#signal);
    if (!worktree.isLent) {
      await this.#checkBase(place, record);
      await place.show(record.task.commit);
      worktree.lend();
    }
    return place;
  }

  async #checkBase(
    place: Workplace,
    { task: { base, verify, cwd }, job }: TaskRecord,
  ): Promise<void> {
    if (!verify || job.baseCheck) return;
    const { baseChecks } = this.#context;
    const check = async (): Promise<CommandResult> => {
      await place.show(base);
      return place.check(verify);
    };
    const key = JSON.stringify([base, verify, cwd, job.setup, job.copy, job.settings.permissions]);
    // Another task's check may have been cancelled, or its set-up may have failed.
    const shared = baseChecks.get(key);
    let result = shared && (await unlessAborted(this.#signal, shared).catch(() => undefined));
    if (!result) {
      this.#signal.throwIfAborted();
      const own = check();
      baseChecks.set(key, own);
      result = await own;
    }
    this.#update((record) => {
      record.job.baseCheck = result;
      record.task.failedOnBase = result.fault !== undefined;
    });
  }

  async #runAgent(place: Workplace): Promise<{ result: RunResult; pause: Pause | undefined }> {
    const { task, job } = this.#record;
    const { gateway } = place;
    const { skill, ...routing } = routingOf(job);
    const resume = task.sessionId && gateway.history.find(task.sessionId)?.id;
    const opening = skill ? { skill, input: openingPrompt(job) } : { prompt: openingPrompt(job) };
    this.#signal.throwIfAborted();
    const turn = await gateway.start({
      ...job.settings,
      ...routing,
      ...(resume
        ? { resume, prompt: followUpPrompt(job) }
        : { ...opening, attachments: this.#context.store.attachments(task.id) }),
      name: task.title,
      cwd: place.cwd,
      verify: task.verify,
      aroundVerify: this.#onCommit(place),
      signal: this.#signal,
    } as RunRequest);
    this.#update((record) => {
      record.task.sessionId = turn.info.sessionId;
      record.job.sentCount = job.messages.length;
      record.job.briefing = undefined;
    });

    let pause: Pause | undefined;
    const agents: string[] = [];
    try {
      for await (const event of turn) {
        if (event.type === "attempt") {
          agents.push(event.agent);
          this.#update((record) => {
            Object.assign(record.task, { state: "running", reason: undefined, agent: event.agent });
            record.slot = event.agent;
          });
        } else if (event.type === "waiting") {
          const { reason, until } = event;
          this.#update((record) => Object.assign(record.task, { state: "waiting", reason }));
          if (until - Date.now() <= LONGEST_WAIT_IN_PLACE_MS) continue;
          pause = { state: "waiting", reason, pause: { agents, until } };
          break;
        }
      }
    } finally {
      await turn.cancel("It waits for a plan to return.");
    }
    const result = await turn.result;
    return { result, pause: result.ok ? undefined : pause };
  }

  /** Has the check run on the commit and on nothing else, and leaves none of the check's own files in the work. */
  #onCommit(place: Workplace): AroundVerify {
    return async (run) => {
      await this.save();
      const { commit } = this.#record.task;
      const strays = await place.show(commit, { isExact: true });
      const failed = await place.rebuild(commit);
      const check = failed?.result ?? (await run());
      this.#update(({ task, job }) => {
        job.check = check;
        if (failed && !failed.result) {
          task.warnings.push(
            `It stays unverified, because the set-up fails when it is confined, and so ${nameSome(failed.built, 5)} lacked the task's change. Move the build from the set-up to the check.`,
          );
        }
        if (check.fault && strays.length > 0) {
          task.warnings.push(
            `A check failed after these ignored files were reset, because a branch cannot hold them: ${nameSome(strays, 5)}.`,
          );
        }
      });
      if (!check.fault) {
        this.#passed = { commit, isExact: !failed };
      } else {
        await place.show(commit);
        place.worktree.lend();
      }
      return check;
    };
  }

  #note({ output, usage, warnings, denied, attempts }: RunResult): void {
    const billed = attempts.filter(({ billing }) => isBilled(billing));
    this.#update(({ task, job }) => {
      job.output = output || job.output;
      task.tokens += usage.totalTokens;
      task.warnings.push(
        ...warnings,
        ...denied.map(({ message }) => message),
        ...billed.map(({ agent }) => `${agent} was billed per token.`),
      );
    });
  }

  async #findMarkers(): Promise<string[]> {
    const { task, job } = this.#record;
    if (!job.conflicts?.length) return [];
    const paths = job.conflicts.map((path) => `:(top,literal)${path}`);
    const args = ["grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", task.commit, "--", ...paths];
    const found = await this.#repository.entries(args, { allowedExit: 1 });
    return found.map((name) => name.slice(task.commit.length + 1));
  }
}
