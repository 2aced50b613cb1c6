import { resolve } from "node:path";

import type { PermissionAnswer } from "../adapter/adapter.ts";
import { messageOf } from "../base/errors.ts";
import { type ActionFacts, isChange, type Question, type ToolAction } from "../model/action.ts";
import type { PermissionMode } from "../model/permissions.ts";
import type { PermissionBroker } from "./broker.ts";
import type { Confiner } from "./confiner.ts";
import type { Judge, Judgement } from "./judge.ts";
import { isOwnCheck } from "./own-check.ts";
import type { Bounds } from "./sandbox.ts";
import type { Asker } from "./scope.ts";

/** What one agent may do in one attempt. The rules are read at its first request. */
export class AttemptPermissions {
  readonly #broker: PermissionBroker;
  readonly #asker: Asker;
  readonly #ownFolders: readonly string[];
  #judge: Promise<Judge> | undefined;
  #confiner: Confiner | undefined;

  constructor(broker: PermissionBroker, asker: Asker, ownFolders: readonly string[]) {
    this.#broker = broker;
    this.#asker = asker;
    this.#ownFolders = ownFolders;
  }

  /** The project's secret files, such as `.env`, that the latest confined command could not read. */
  get hiddenSecrets(): readonly string[] {
    return this.#confiner?.hiddenSecrets ?? [];
  }

  /** Gives the answer, and the action as it was understood. It never rejects. */
  async request(
    given: ToolAction,
    facts: ActionFacts,
  ): Promise<PermissionAnswer & { readonly action: ToolAction }> {
    try {
      const judge = await (this.#judge ??= this.#open());
      const canConfine = facts.canConfine === true && !facts.isOpaque && (await this.#hasSandbox());
      const judgement = await judge.judge(given, { ...facts, canConfine });
      const { action } = judgement;
      if (
        canConfine &&
        judgement.verdict === "ask" &&
        isOwnCheck(given, facts, this.#asker.session.info)
      ) {
        return { allowed: true, action, launcher: await this.#confiner?.launcherFor("write") };
      }
      const decision = await this.#broker.decide(judgement, this.#asker);
      if (!decision.allowed) return { ...decision, action };

      const level = this.#levelFor(judgement, decision.grantedUnder);
      this.#liftGuard(action, canConfine && level !== "open");
      const searches = level !== "read" || judgement.searches;
      return {
        allowed: true,
        action,
        launcher: canConfine ? await this.#confiner?.launcherFor(level, { searches }) : undefined,
      };
    } catch (error) {
      const message = `${given.title} was denied, because it could not be checked: ${messageOf(error)}`;
      this.#asker.turn.emit({ type: "warning", message });
      return { allowed: false, message, action: given };
    }
  }

  /** For one of the caller's own tools, which only a rule or its own wish holds back. */
  async forHostTool(action: ToolAction, needsApproval: boolean): Promise<PermissionAnswer> {
    const judge = await (this.#judge ??= this.#open());
    const judgement = await judge.under("approve-all").judge(action, {});
    const own = { verdict: "escalate", cause: "the tool's needsApproval" } as const;
    const asks = needsApproval && judgement.verdict === "approve";
    return this.#broker.decide({ ...judgement, ...(asks && own) }, this.#asker);
  }

  /** Whether and how the session's `verify` command runs. The user's own needs no approval. */
  async forCheck(command: string): Promise<PermissionAnswer> {
    const { session } = this.#asker;
    const { ceiling, byAgent, settings } = session.info;
    const judge = await (this.#judge ??= this.#open());
    const isWanted =
      settings.permissions !== "approve-all" && session.caller.settings.sandbox?.verify !== false;
    const hasSandbox = await this.#hasSandbox();
    if (byAgent && ceiling !== "approve-all") {
      const action = { kind: "execute", name: "verify", title: command } as const;
      const { verdict, needed } = await judge
        .under(ceiling)
        .judge(action, { canConfine: isWanted && hasSandbox });
      if (verdict !== "approve") {
        const cause =
          verdict === "ask"
            ? `It takes permissions ${needed}, and the most that you may give is ${ceiling}`
            : "The permission policy does not approve it";
        const message = `You may not run ${command}. ${cause}. Leave it out, or have the user approve it in permissionPolicy.autoApprove.`;
        return { allowed: false, message };
      }
    }
    return {
      allowed: true,
      launcher: hasSandbox
        ? await this.#confiner?.launcherFor(isWanted ? "write" : "open")
        : undefined,
    };
  }

  ask(questions: readonly Question[]): Promise<string[][] | undefined> {
    return this.#broker.askUser(questions, this.#asker);
  }

  /** Reports what the sandbox has blocked. */
  inspect(): void {
    const warn = (message: string): void => this.#asker.turn.emit({ type: "warning", message });
    try {
      this.#confiner?.inspect().forEach(warn);
    } catch (error) {
      warn(
        `A confined command made a protected file that could not be set aside: ${messageOf(error)}`,
      );
    }
  }

  close(): void {
    this.inspect();
    this.#confiner?.close();
  }

  /** A turn that asks for nothing does not load the shell parser. */
  async #open(): Promise<Judge> {
    const [{ Judge }, { Confiner }, { policiesOf }, { Territory }] = await Promise.all([
      import("./judge.ts"),
      import("./confiner.ts"),
      import("./policies.ts"),
      import("./territory.ts"),
    ]);
    const { session, agent } = this.#asker;
    const policies = policiesOf(session, agent);
    const territory = new Territory(session, policies, this.#ownFolders);
    this.#confiner = new Confiner(session, territory);
    return new Judge(session, policies, territory);
  }

  async #hasSandbox(): Promise<boolean> {
    const { sandbox, env } = this.#asker.session.caller;
    return sandbox !== undefined && (await sandbox.problem(env, [])) === undefined;
  }

  /** `approve-all` and a yes lift confinement, unless whoever said it is confined too. */
  #levelFor({ isHeldRead }: Judgement, grantedUnder: PermissionMode | undefined): Bounds["level"] {
    const mode = grantedUnder ?? this.#asker.session.info.settings.permissions;
    if (isHeldRead && mode !== "approve-all") return "read";
    return mode === "approve-sandboxed" ? "write" : "open";
  }

  /** What has been allowed in so many words is not to be set aside afterwards. */
  #liftGuard({ kind, paths = [] }: ToolAction, isConfined: boolean): void {
    if (isConfined || !(isChange(kind) || kind === "execute")) return;
    this.inspect();
    const { cwd } = this.#asker.session.info.settings;
    this.#confiner?.release(isChange(kind) ? paths.map((path) => resolve(cwd, path)) : undefined);
  }
}
