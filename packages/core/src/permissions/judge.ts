// What the mode and the rules say about one action, before anybody is asked.
import { resolve } from "node:path";

import type { ActionFacts, ToolAction } from "../model/action.ts";
import { isWider, type PermissionMode } from "../model/permissions.ts";
import { isPlainRepository } from "./git-settings.ts";
import { destinationsOf, liesIn, modeToChange } from "./modes.ts";
import { onlyReads, type Part, partsOf } from "./parts.ts";
import type { BoundRule, Policy } from "./policies.ts";
import { foldersOf, type PermissionScope } from "./scope.ts";
import { firstExposed } from "./search.ts";
import { narrowestRules } from "./suggestions.ts";
import type { Territory } from "./territory.ts";

const BY_DEFAULT = "its defaultAction";

export interface Judgement {
  /** A command that only reads has become a `read`, with its paths. */
  readonly action: ToolAction;
  /** `ask` leaves it to someone who may allow it, and `escalate` does so although the mode would approve. */
  readonly verdict: "approve" | "deny" | "escalate" | "ask";
  /** What denies or escalates it. */
  readonly cause?: string;
  /** The strictest mode that approves it. */
  readonly needed: PermissionMode;
  /** The narrowest rules that would approve it, if there are any. */
  readonly rules?: string[];
  /** True for a command that stays within what a read may see, with `searches` if it looks below folders. */
  readonly isHeldRead: boolean;
  readonly searches: boolean;
}

interface Finding {
  readonly part: Part;
  readonly needed: PermissionMode;
  readonly verdict?: "approve" | "deny" | "escalate";
  readonly cause?: string;
}

export class Judge {
  readonly #session: PermissionScope;
  readonly #policies: readonly Policy[];
  readonly #territory: Territory;
  readonly #mode: PermissionMode;

  constructor(
    session: PermissionScope,
    policies: readonly Policy[],
    territory: Territory,
    mode = session.info.settings.permissions,
  ) {
    this.#mode = mode;
    this.#session = session;
    this.#policies = policies;
    this.#territory = territory;
  }

  /** The same rules, in another mode than the session's. */
  under(mode: PermissionMode): Judge {
    return new Judge(this.#session, this.#policies, this.#territory, mode);
  }

  /** `facts.canConfine` must be true only if there is a sandbox. */
  async judge(given: ToolAction, facts: ActionFacts): Promise<Judgement> {
    const { cwd } = this.#session.info.settings;
    const permissions = this.#mode;
    const { canConfine = false } = facts;
    const all = partsOf(given, facts, cwd);
    const isScript = given.kind === "execute" && given.mcpServer === undefined;
    const isRead = isScript && onlyReads(all);
    const asRead: ToolAction = {
      ...given,
      kind: "read",
      paths: all.flatMap(({ access, path }) => (access === "read" && path) || []),
    };

    // A sandbox that shows only the project makes up for what cannot be told from a command's words.
    const isOpenEnded = all.some(({ readsIf }) => readsIf === "confined");
    const mayHold = isRead && canConfine && !(isOpenEnded && isWider(permissions, "approve-edits"));
    const held =
      mayHold &&
      (await this.#findAll(
        all.filter(({ access }) => access !== "run"),
        asRead,
        "held",
      ));
    const isHeldRead = held && held.every((finding) => this.#staysWithin(finding, asRead));
    const parts = isHeldRead ? all : await this.#withoutPlainGit(all);
    const action =
      isHeldRead || (isRead && parts.every(({ access }) => access !== "run")) ? asRead : given;
    const findings = isHeldRead
      ? held
      : await this.#findAll(parts, action, isScript && canConfine ? "confinable" : "free");

    const open = findings.filter(
      ({ verdict, needed }) => verdict !== "approve" && isWider(needed, permissions),
    );
    const stopped =
      findings.find(({ verdict }) => verdict === "deny") ??
      findings.find(({ verdict }) => verdict === "escalate");
    return {
      action,
      verdict: stopped?.verdict ?? (open.length > 0 ? "ask" : "approve"),
      cause: stopped?.cause,
      needed: widest(findings.map(({ needed }) => needed)),
      rules: stopped
        ? undefined
        : narrowestRules(
            open.map(({ part }) => part),
            given,
            cwd,
          ),
      isHeldRead,
      searches: isOpenEnded || all.some(({ search }) => search),
    };
  }

  #staysWithin({ part, needed }: Finding, action: ToolAction): boolean {
    const isOpened = (): boolean =>
      this.#policies.some(
        ({ approve, ceiling }) =>
          ceiling === "approve-all" &&
          approve.some((rule) => rule.about === "read" && rule.matches(part, action)),
      ) &&
      destinationsOf(part.path ?? "~")?.every((path) =>
        liesIn([...this.#territory.folders, ...this.#territory.opened], path),
      ) === true;
    return !isWider(needed, "approve-reads") || isOpened();
  }

  async #withoutPlainGit(parts: readonly Part[]): Promise<Part[]> {
    const { caller } = this.#session;
    if (
      this.#mode === "approve-all" &&
      this.#policies.every(({ deny, escalate }) => deny.length + escalate.length === 0)
    ) {
      return [...parts];
    }
    const kept: Part[] = [];
    for (const part of parts) {
      const folders = part.readsIf === "plain git" ? destinationsOf(part.path ?? "~") : undefined;
      const isPlain =
        folders?.length === 1 &&
        (await isPlainRepository(folders[0] ?? "", caller.env, {
          isTrusted: caller.isTrusted(folders[0] ?? ""),
        }));
      if (!isPlain) kept.push(part);
    }
    return kept;
  }

  async #findAll(
    parts: readonly Part[],
    action: ToolAction,
    confinement: "held" | "confinable" | "free",
  ): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const part of parts) {
      const exposed = await this.#exposedBy(part, confinement);
      for (const each of exposed ? [part, exposed] : [part]) {
        const byMode = await this.#modeFor(each, action.kind === "think");
        const isMasked = each === exposed || !this.#isSecret(each);
        const needed =
          byMode === "approve-all" && confinement !== "free" && isMasked && this.#mayConfine
            ? "approve-sandboxed"
            : byMode;
        findings.push({ part: each, needed, ...this.#verdictOn(each, action, needed) });
      }
    }
    // `tail` in `npm test | tail` is no reason to apply a policy's default.
    const isApproved = findings.some(({ verdict }) => verdict === "approve");
    return findings.filter(
      ({ part, needed, cause }) =>
        !(
          isApproved &&
          part.access === "list" &&
          needed === "approve-reads" &&
          cause === BY_DEFAULT
        ),
    );
  }

  /** A subagent's folder gives it no rights that the sessions above it lack. */
  get #mayConfine(): boolean {
    return this.#session.lineOfAncestors.every(({ info }) =>
      this.#territory.folders.every((folder) => liesIn(foldersOf(info), folder)),
    );
  }

  #isSecret({ access, path = "" }: Part): boolean {
    return (
      access === "read" &&
      [resolve(path), ...(destinationsOf(path) ?? [])].some((each) =>
        this.#territory.isSecret(each),
      )
    );
  }

  async #modeFor(part: Part, isThought: boolean): Promise<PermissionMode> {
    const { access, path = "~" } = part;
    const { lineOfAncestors, sharedFiles } = this.#session;
    if (access === "mention" || access === "alter") return "deny-all";
    if (access === "use" || access === "run") return isThought ? "approve-reads" : "approve-all";
    if (access === "write") {
      const guard = await this.#territory.protection();
      return widest(lineOfAncestors.map(({ info }) => modeToChange(path, foldersOf(info), guard)));
    }
    if (sharedFiles.has(path)) return "deny-all";
    const isInReach = (each: string): boolean =>
      lineOfAncestors.every(({ info }) => liesIn(foldersOf(info), each)) ||
      liesIn(this.#territory.readable, each);
    return destinationsOf(path)?.every(isInReach) && !this.#isSecret(part)
      ? "approve-reads"
      : "approve-all";
  }

  /** The reading of a hidden file that a search amounts to, where no sandbox hides it. */
  async #exposedBy(
    { search, path = "", command }: Part,
    confinement: "held" | "confinable" | "free",
  ): Promise<Part | undefined> {
    const isUnbounded = this.#mode === "approve-all";
    if (!search || confinement === "held" || (isUnbounded && !this.#territory.hasDeniedPaths)) {
      return undefined;
    }
    const { secret, unreadable } = await this.#territory.survey();
    const hidden =
      confinement === "free"
        ? [...unreadable, ...secret]
        : secret.filter((each) => !unreadable.includes(each));
    const file = await firstExposed(path, search, hidden, this.#session.caller.env);
    return file === undefined ? undefined : { access: "read", path: file, command };
  }

  /** Within a policy deny comes first, then approve, escalate and the default. Among policies, the strictest wins. */
  #verdictOn(
    part: Part,
    action: ToolAction,
    needed: PermissionMode,
  ): Pick<Finding, "verdict" | "cause"> | undefined {
    const isGuess = part.access === "mention" || part.access === "alter";
    // Outside that mode, what a rule approves runs unconfined.
    const lifted =
      needed === "approve-sandboxed" && isWider(needed, this.#mode) ? "approve-all" : needed;
    const first = (rules: readonly BoundRule[]): BoundRule | undefined =>
      rules.find((rule) => (!isGuess || rule.places.length > 0) && rule.matches(part, action));

    const verdicts = this.#policies.map((policy): Pick<Finding, "verdict" | "cause"> => {
      const verdict = (
        isGuess ? (["deny"] as const) : (["deny", "approve", "escalate"] as const)
      ).find((each) => first(policy[each]));
      if (isGuess && !verdict) return {};
      if ((verdict ?? policy.defaultAction) === "approve" && isWider(lifted, policy.ceiling)) {
        return {};
      }
      return verdict
        ? { verdict, cause: `the rule ${first(policy[verdict])?.label}` }
        : { verdict: policy.defaultAction, cause: BY_DEFAULT };
    });
    return (["deny", "escalate", "approve"] as const)
      .map((wanted) => verdicts.find(({ verdict }) => verdict === wanted))
      .find(Boolean);
  }
}

function widest(modes: readonly PermissionMode[]): PermissionMode {
  return modes.reduce((most, mode) => (isWider(mode, most) ? mode : most), "deny-all");
}
