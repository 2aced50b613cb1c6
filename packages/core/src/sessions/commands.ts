// Runs a command with no agent, under the rules and in the sandbox that a session would have.
import { lineageVariables } from "../agents/environment.ts";
import { StitchworkError } from "../base/errors.ts";
import type { CommandRequest, CommandResult } from "../model/command.ts";
import { AttemptPermissions } from "../permissions/attempt-permissions.ts";
import type { AskingTurn } from "../permissions/scope.ts";
import { runCommand } from "../turn/run-command.ts";
import { planRun } from "./admission.ts";
import { CallContext } from "./call-context.ts";

export async function execCommand(
  from: CallContext,
  { command, dryRun, signal = new AbortController().signal, ...options }: CommandRequest,
): Promise<CommandResult> {
  const { tree, caller, self } = from;
  const { plan } = await planRun(from, { ...options, verify: command });
  const { settings, ceiling } = plan;
  const session = tree.add({ settings, ceiling, isRun: true, isUnlisted: true }, caller, self);
  const permissions = new AttemptPermissions(
    tree.broker,
    { session, turn: NO_TURN, agent: "", signal },
    [],
  );
  try {
    const answer = await permissions.forCheck(command);
    if (!answer.allowed) throw new StitchworkError("UNAUTHORIZED", answer.message);
    if (dryRun) return { output: "" };

    const { registry } = caller;
    const scope = registry.scope(
      { id: "" },
      { ...registry.env, ...lineageVariables(session.info) },
    );
    const { cwd, timeoutSeconds } = settings;
    const { idleSeconds } = registry.settings;
    return await runCommand(scope, {
      command,
      launcher: answer.launcher,
      cwd,
      timeoutSeconds,
      idleSeconds,
      signal,
    });
  } finally {
    permissions.close();
    await session.destroy();
  }
}

/** Nobody is asked about such a command, so there is nothing to tell a turn. */
const NO_TURN: AskingTurn = { id: "", emit() {}, awaitPermission() {}, stop() {}, cancel() {} };
