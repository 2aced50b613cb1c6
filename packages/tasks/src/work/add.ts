// Turns a request into stored tasks, or into the error that says what is wrong with it.
import { randomBytes } from "node:crypto";

import type { AgentAccount, AgentInfo, Gateway } from "@stitchwork/core";
import { isInside, projectFolders, StitchworkError } from "@stitchwork/core/base";
import { parseInput, PERMISSION_MODES } from "@stitchwork/core/schemas";

import type { TaskRequest } from "../api.ts";
import { branchName, privateRef } from "../git/branches.ts";
import { refOf, Repository } from "../git/repository.ts";
import { readCheckout } from "../git/trees.ts";
import type { TaskRecord, TaskRow, TaskSettings } from "../read/record.ts";
import { MAX_TASKS_AT_ONCE } from "../read/task.ts";
import { taskRequestSchema } from "../schemas/index.ts";
import type { QueueContext } from "./context.ts";
import { titleOf } from "./title.ts";

export async function addTasks(
  context: QueueContext,
  request: TaskRequest,
  parent: TaskRow | undefined,
): Promise<TaskRecord[]> {
  const { gateway, store, options, owner } = context;
  const {
    prompt,
    attachments,
    skill,
    after: _after,
    bestOf = 1,
    verify: ownVerify,
    setup: ownSetup,
    ...asked
  } = parseInput(taskRequestSchema, request);
  const prompts = [prompt].flat();
  const verify = (ownVerify === undefined ? options.verify : ownVerify) ?? undefined;
  const setup = (ownSetup === undefined ? options.setup : ownSetup) ?? undefined;
  if (prompts.length * bestOf > MAX_TASKS_AT_ONCE) {
    throw invalid(`That would be over ${MAX_TASKS_AT_ONCE} tasks. Add fewer at a time.`);
  }
  if (bestOf > 1 && (asked.agent ?? "auto") !== "auto") {
    throw invalid(
      "Best of N needs several agents, so you cannot name one. Choose them with prefer or exclude.",
    );
  }

  const {
    ceiling,
    byAgent,
    settings: { cwd },
  } = await gateway.validate({ cwd: asked.cwd ?? parent?.task.cwd, permissions: "deny-all" });
  const [root = cwd] = projectFolders(cwd);
  const repository = await Repository.open(root, gateway.environment());
  const usual = options.permissions ?? "approve-sandboxed";
  const permissions =
    asked.permissions ?? PERMISSION_MODES.find((mode) => mode === usual || mode === ceiling);
  const wanted = {
    retries: options.retries,
    ...asked,
    cwd,
    permissions,
    ...(bestOf > 1 && { agent: "auto" }),
  };
  const [settings, accounts, agents, checkout] = await Promise.all([
    settle(gateway, wanted, { skill, attachments }),
    gateway.accounts({ cwd }),
    gateway.agents(),
    readCheckout(repository),
  ]);
  if (byAgent) {
    await checkCommand(gateway, settings, verify, ownVerify === undefined && "tasks.verify");
    await checkCommand(gateway, settings, setup, ownSetup === undefined && "tasks.setup");
  }
  checkPlaces(root, store.folder, settings, parent);
  checkAgents(settings, agents);
  const variants =
    bestOf > 1 ? await oneForEachAgent(gateway, settings, accounts, bestOf) : [settings];

  // A branch called `stitchwork` leaves no room for any below it.
  const mayBranch = !checkout.isDirty && !(await repository.tipOf("stitchwork"));
  const { commit } = checkout;
  const records = prompts.flatMap((text) => {
    const ids = variants.map(() => randomBytes(4).toString("hex"));
    const title = titleOf(asked.name ?? text);
    return ids.map((id, index): TaskRecord => ({
      root,
      owner,
      task: {
        id,
        state: "queued",
        title,
        branch: mayBranch ? branchName(id, title) : privateRef(id),
        base: commit,
        commit,
        cwd,
        createdAt: Date.now(),
        verify,
        verified: false,
        changes: [],
        changedLines: 0,
        changedTests: [],
        tokens: 0,
        warnings: [],
        after: parent?.task.id,
        bestOf: bestOf > 1 ? { ids } : undefined,
      },
      job: {
        settings: variants[index] as TaskSettings,
        skill,
        setup,
        copy: options.copy ?? [],
        byAgent,
        config: options.config,
        accounts,
        messages: [text],
        sentCount: 0,
        origin: commit,
        forkPoint: commit,
      },
    }));
  });
  await repository.updateRefs(records.map(({ task }) => `create ${refOf(task.branch)} ${commit}`));
  store.transaction(() => records.forEach((record) => store.insert(record, attachments)));
  return records;
}

/** Fixes what the config has to say now, since the task may go on under another. */
async function settle(
  gateway: Gateway,
  wanted: TaskSettings,
  { skill, attachments }: Pick<TaskRequest, "skill" | "attachments">,
): Promise<TaskSettings> {
  const task = skill ? { skill } : { prompt: "Do the task." };
  const { settings } = await gateway.validate({ ...wanted, ...task, attachments });
  const { agent, prefer, exclude, model, addDirs } = settings;
  return { ...wanted, agent, prefer, exclude, model, addDirs };
}

/** Throws if a caller that is an agent may not run a command. It cannot leave out one that the config gives. */
async function checkCommand(
  gateway: Gateway,
  { cwd, permissions, deny }: TaskSettings,
  command: string | undefined,
  configKey: string | false,
): Promise<void> {
  if (!command) return;
  try {
    await gateway.exec({ command, cwd, permissions, deny, dryRun: true });
  } catch (cause) {
    if (!configKey || !StitchworkError.is(cause) || cause.code !== "UNAUTHORIZED") throw cause;
    const message = `The config's ${configKey} has each task run \`${command}\`, which you may not run. Ask the user to approve it in permissionPolicy.autoApprove, or to add the task themselves.`;
    throw new StitchworkError("UNAUTHORIZED", message, { cause });
  }
}

function checkPlaces(
  root: string,
  tasksFolder: string,
  { addDirs = [] }: TaskSettings,
  parent: TaskRow | undefined,
): void {
  if (parent && parent.root !== root) {
    throw invalid(`The task ${parent.task.id} belongs to ${parent.root}. Add this one there.`);
  }
  if (isInside(root, tasksFolder)) {
    throw invalid(
      `Worktrees are kept in ${tasksFolder}, which lies inside this repository. Set STITCHWORK_HOME to a folder outside it.`,
    );
  }
  const overlapping = addDirs.find((folder) =>
    [root, tasksFolder].some((own) => isInside(own, folder) || isInside(folder, own)),
  );
  if (overlapping) {
    throw invalid(
      `A task has its own copy of the repository, and must not work in ${overlapping}. Leave that folder out.`,
    );
  }
}

function checkAgents({ agent, permissions }: TaskSettings, agents: readonly AgentInfo[]): void {
  const present = agents.filter(
    ({ id, enabled, available }) => enabled && available && (agent === "auto" || id === agent),
  );
  if (present.some((each) => each.permissions.some((mode) => mode === permissions))) return;
  const problem =
    present.length > 0
      ? `${present.map(({ id }) => id).join(", ")} cannot enforce ${permissions}. Choose another agent or other permissions.`
      : `${agent === "auto" ? "no agent is" : `${agent} is not`} installed and enabled.`;
  throw new StitchworkError("AGENT_UNAVAILABLE", `The task could never start: ${problem}`);
}

/** Each is held to its agent by leaving out the others. Naming it would pass over its reserve, and consent to its bills. */
async function oneForEachAgent(
  gateway: Gateway,
  settings: TaskSettings,
  accounts: readonly AgentAccount[],
  count: number,
): Promise<TaskSettings[]> {
  const vendors = [...new Set(accounts.map(({ vendor }) => vendor))];
  const vendorOf = (id: string): string | undefined =>
    accounts.find(({ agent }) => agent === id)?.vendor;
  const { verdicts } = await gateway.explain(settings);
  const variants: TaskSettings[] = [];
  for (const vendor of new Set(verdicts.flatMap(({ agent }) => vendorOf(agent) ?? []))) {
    const variant = {
      ...settings,
      exclude: [...(settings.exclude ?? []), ...vendors.filter((other) => other !== vendor)],
    };
    const { agent, refusal } = await gateway.explain(variant);
    if (agent ?? refusal?.resetsAt) variants.push(variant);
    if (variants.length === count) return variants;
  }
  const reasons = verdicts
    .filter(({ eligible }) => !eligible)
    .map(({ agent, reason }) => `${agent}: ${reason}`);
  throw invalid(
    `Best of ${count} needs ${count} agents, and only ${variants.length} can take this task. ${reasons.join("; ")}`.trim(),
  );
}

function invalid(message: string): StitchworkError {
  return new StitchworkError("INVALID_ARGUMENT", message);
}
