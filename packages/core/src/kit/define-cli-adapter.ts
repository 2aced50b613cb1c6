import type { Adapter, ConversationOptions } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import { splitLines } from "../base/lines.ts";
import type { AgentEvent } from "../model/agent-events.ts";
import type { PermissionMode } from "../model/permissions.ts";
import type { Billing } from "../model/quota.ts";
import { describeExit } from "../process/agent-process.ts";
import { classifyFailure } from "./classify.ts";

/** A program that reads a prompt on stdin, prints its answer, and exits. */
export interface CliDefinition extends Pick<Adapter, "id" | "name" | "help" | "projectConfig"> {
  readonly command: string;
  /** Its arguments. The user's `extraArgs` follow them. */
  readonly args?: (options: ConversationOptions) => readonly string[];
  readonly env?: Environment;
  /** The modes that `args` really enforces. Default: only `approve-all`, since it cannot ask. */
  readonly permissions?: readonly PermissionMode[];
  /** True if `args` passes on `options.model`. */
  readonly model?: boolean;
  readonly billing?: Billing;
  /** Turns a line of stdout into events. Without it, all of stdout is the answer. */
  readonly parseLine?: (line: string) => readonly AgentEvent[];
}

/**
 * Wraps a plain command-line agent. A non-zero exit is a failure, classified by its stderr.
 *
 * @example
 * export default defineCliAdapter({ id: "acme", command: "acme", args: () => ["--yes"] });
 */
export function defineCliAdapter(definition: CliDefinition): Adapter {
  const { command, args, env, permissions, model, billing, parseLine, ...identity } = definition;
  return {
    specVersion: 1,
    ...identity,
    capabilities: { permissions: permissions ?? ["approve-all"], model, stateless: true },
    isInstalled: (host) => host.findBinary(command) !== undefined,
    account: async () => ({ billing: billing ?? "unknown" }),

    async open(options, host) {
      const spec = {
        command: host.requireBinary(command),
        args: [...(args?.(options) ?? []), ...(host.settings.extraArgs ?? [])],
        cwd: options.cwd,
        env,
      };
      return {
        async prompt({ text: input }, turn) {
          const onLine = (line: string): void => {
            if (line.trim()) for (const event of parseLine?.(line) ?? []) turn.emit(event);
          };
          const onOutput = parseLine
            ? splitLines(onLine)
            : (text: string): void => turn.emit({ type: "text", text });
          const exit = await host.exec({ ...spec, input, onOutput, signal: turn.signal });
          // The last line may have no line end.
          if (parseLine) onOutput("\n");

          const { exitCode, stderr } = exit;
          if (exitCode === 0) return { exitCode };
          const message = describeExit(exit);
          // Node gives a negative code for a program that could not be executed.
          if (Number(exitCode) < 0) return { failure: { kind: "unavailable", message } };
          return { exitCode, failure: { ...classifyFailure(stderr), message } };
        },
      };
    },
  };
}
