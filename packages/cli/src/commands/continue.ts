import { setTimeout as sleep } from "node:timers/promises";

import type { ConversationInfo, Gateway } from "@stitchwork/core";
import { formatTime, StitchworkError } from "@stitchwork/core/base";
import { GO_ON } from "@stitchwork/core/transcript";
import { adoptLineage } from "@stitchwork/hub";

import { EXIT } from "../exit.ts";
import { findJournal } from "../history/journals.ts";
import { shortId } from "../history/with-history.ts";
import { configFor, withGateway } from "../open-gateway.ts";
import { requestOf, type RunFlags } from "../run/request.ts";
import { attend, describeLimit, hasTerminal, withHeadroom } from "../takeover/attend.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { clean, oneLine, table, truncate } from "../terminal/text.ts";

interface ContinueFlags extends RunFlags {
  readonly from?: string;
  readonly to?: string;
  readonly list?: boolean;
  readonly print?: boolean;
  readonly headless?: boolean;
  readonly yes?: boolean;
}

/** A vendor's UI follows its own settings, and must not seem to follow these. */
const FOR_RUNS = [
  "permissions",
  "allow",
  "deny",
  "addDir",
  "timeout",
  "skill",
  "schema",
  "wait",
  "verify",
  "retries",
  "effort",
  "image",
] as const;
/** Long enough to read one line before a UI clears the screen. */
const READING_MS = 3000;

/** `stitchwork continue` */
export default async function takeOver(flags: ContinueFlags, words: string[]): Promise<number> {
  adoptLineage();
  const config = configFor(flags);
  const prompt = words.join(" ") || undefined;
  const isHeadless =
    flags.headless ?? flags.json ?? flags.events ?? flags.explain ?? !hasTerminal();
  const wanted = { ...flags, agent: flags.to ?? flags.agent ?? "auto" };

  const outcome = await withGateway(
    config,
    async (gateway) => {
      if (flags.list) {
        return list(await gateway.conversations(await queryOf(gateway, flags)), flags);
      }
      const from = await sourceOf(gateway, flags);
      if (flags.print) return print(await gateway.handover({ from, prompt }), flags);
      if (from.isOpen) stderr.warn(stillOpen(from));
      return isHeadless ? from : inUi(gateway, from, prompt, wanted);
    },
    findJournal(config),
  );
  if (typeof outcome === "number") return outcome;

  stderr.line(`Continuing ${describe(outcome)}.`);
  const { default: run } = await import("./run.ts");
  const headless = { ...wanted, exclude: [...(flags.exclude ?? []), outcome.vendor] };
  const isRun = outcome.source === "history";
  return run({ ...headless, resume: isRun ? outcome.id : undefined }, words, {
    otherwise: GO_ON,
    from: isRun ? undefined : outcome,
  });
}

async function inUi(
  gateway: Gateway,
  from: ConversationInfo,
  prompt: string | undefined,
  flags: ContinueFlags,
): Promise<number> {
  const stray = FOR_RUNS.find((name) => flags[name] !== undefined);
  if (stray) {
    const flag = stray.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      `--${flag} does not apply to an agent's own UI, which follows its own settings. Add --headless, or leave it out.`,
    );
  }
  const { agent: asked, prefer, exclude = [], cwd, model } = requestOf(flags);
  const first = { agent: asked, prefer, exclude: [...exclude, from.vendor], cwd, model };
  const { agent, refusal } = await gateway.ui.choose(first);
  if (!agent) {
    throw new StitchworkError("AGENT_UNAVAILABLE", `${refusal?.message} To choose one, use --to.`);
  }

  stderr.line(
    `${from.limit ? `${describeLimit(from)}. ` : ""}Continuing ${describe(from)} in ${await withHeadroom(gateway, agent)}.`,
  );
  if (from.isOpen && !flags.yes) await sleep(READING_MS);
  const later = { prefer, exclude, cwd, model: typeof model === "object" ? model : undefined };
  const ownModel =
    typeof model === "string" && asked === "auto" ? { [prefer?.[0] ?? agent]: model } : model;
  const code = await attend(
    gateway,
    { ...first, agent, model: ownModel, from, prompt },
    later,
    flags,
  );
  if (from.isOpen) stderr.warn(stillOpen(from));
  return code;
}

async function queryOf(
  gateway: Gateway,
  { from }: ContinueFlags,
): Promise<{ agent?: string; id?: string }> {
  const agent =
    from && (await gateway.agents({ all: true })).find(({ id }) => id === from.toLowerCase())?.id;
  return agent ? { agent } : { id: from };
}

async function sourceOf(gateway: Gateway, flags: ContinueFlags): Promise<ConversationInfo> {
  const query = await queryOf(gateway, flags);
  const [first, second] = await gateway.conversations({ ...query, limit: query.id ? 2 : 1 });
  if (first && !second) return first;
  const problem = second
    ? `"${flags.from}" is ambiguous`
    : `${gateway.cwd} has no conversation${flags.from ? ` from "${flags.from}"` : " to continue"}`;
  throw new StitchworkError(
    "INVALID_ARGUMENT",
    `${problem}. \`stitchwork continue --list\` lists this folder's conversations.`,
  );
}

function list(conversations: readonly ConversationInfo[], { json }: ContinueFlags): number {
  const rows = conversations.map(({ id, agent, source, updatedAt, firstLine, limit, isOpen }) => [
    oneLine(source === "history" ? shortId(id) : id),
    source === "history" ? `${agent} (run)` : agent,
    formatTime(updatedAt, Date.now()),
    [limit && "at a limit", isOpen && "open"].filter(Boolean).join(", "),
    truncate(oneLine(firstLine), 60),
  ]);
  if (json) stdout.json({ conversations });
  else if (rows.length === 0) stdout.line("This folder has no conversations.");
  else {
    stdout.line(
      table([
        ["ID", "AGENT", "TIME", "STATE", "TASK"].map((cell) => stdout.paint("dim", cell)),
        ...rows,
      ]),
    );
  }
  return EXIT.ok;
}

function print(
  { text, warnings }: { text: string; warnings: string[] },
  { json }: ContinueFlags,
): number {
  for (const warning of warnings) stderr.warn(warning);
  if (json) stdout.json({ text, warnings });
  else stdout.line(process.stdout.isTTY ? clean(text) : text);
  return EXIT.ok;
}

function describe({ agent, firstLine }: ConversationInfo): string {
  return `"${truncate(oneLine(firstLine), 60)}" from ${agent}`;
}

function stillOpen({ agent }: ConversationInfo): string {
  return `${agent} still has this conversation open, and may resume by itself when its limit resets. Close it, so that two agents do not edit the same files.`;
}
