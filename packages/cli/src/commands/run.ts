import { type Config, savedRules, saveRules } from "@stitchwork/config";
import type { ConversationRef, Gateway, Route, RunRequest, RunResult } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";
import { adoptLineage, parentOf, runAsSubagent } from "@stitchwork/hub";

import { catchInterruption, EXIT } from "../exit.ts";
import { pruneOtherProjects } from "../history/journals.ts";
import { withGateway } from "../open-gateway.ts";
import { settingOf } from "../run/conversation.ts";
import { readPrompt } from "../run/prompt.ts";
import { requestOf, type RunFlags } from "../run/request.ts";
import { reportResult } from "../run/summary.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { clean, oneLine, table } from "../terminal/text.ts";

/** What `continue` adds to a run. */
interface Takeover {
  readonly from: ConversationRef | undefined;
  /** The task, if the user gives none. */
  readonly otherwise: string;
}

/** `stitchwork run` */
export default async function run(
  flags: RunFlags,
  words: string[],
  takeover?: Takeover,
): Promise<number> {
  adoptLineage();
  const asked = requestOf(flags);
  const isSubagent = parentOf(process.env) !== undefined;
  const { config, journal, resume } = await settingOf(flags);
  const request = {
    ...asked,
    resume,
    from: takeover?.from,
    allow: [...savedRules(config), ...(asked.allow ?? [])],
  };
  const { skill } = flags;
  if (flags.explain) {
    return withGateway(
      config,
      async (gateway) => explain(await gateway.explain({ ...request, skill }), flags),
      journal,
    );
  }

  const text = await readPrompt(words, { optional: skill !== undefined || takeover !== undefined });
  const task =
    skill === undefined ? { prompt: text || (takeover?.otherwise ?? "") } : { skill, input: text };
  const interruption = catchInterruption();
  const whole = { ...request, ...task, signal: interruption.signal };
  let result: RunResult | undefined;
  let isKept = false;
  const print = (ended: RunResult): RunResult => {
    if (flags.json) stdout.json(ended);
    else if (!flags.events) printAnswer(ended);
    else if (isSubagent) stdout.json({ type: "result", result: ended }, 0);
    return (result = ended);
  };
  try {
    const ended = isSubagent
      ? print(await runAsSubagent(whole))
      : await withGateway(
          config,
          async (gateway) => {
            if (flags.events) gateway.on("event", (event) => stdout.json(event, 0));
            return print(await perform(gateway, whole, config, flags));
          },
          journal,
        );
    if (journal) pruneOtherProjects(config);
    isKept = !(await stdout.flush());
    return interruption.exitCode ?? exitCodeOf(ended);
  } finally {
    // Only now is it known whether the answer, and the ledger's entry, could be written.
    if (result) reportResult(result, stderr, { isKept });
  }
}

async function perform(
  gateway: Gateway,
  request: RunRequest,
  config: Config,
  { events }: RunFlags,
): Promise<RunResult> {
  // Redrawn progress would wipe out the lines of JSON.
  if (stderr.isLive && !(events && stdout.isLive)) {
    const { runOnTerminal } = await import("../run/on-terminal.ts");
    return runOnTerminal(gateway, request, (rules) => saveRules(config, rules));
  }
  // A log that stays silent for hours looks like a hang.
  gateway.on("waiting", ({ until, reason }) =>
    stderr.line(`Waiting until ${formatTime(until, Date.now())}. ${oneLine(reason)}`),
  );
  return gateway.run(request);
}

function printAnswer({ data, output }: RunResult): void {
  if (data === undefined && output === "") return;
  const isAmongSteps = stdout.isLive && stderr.isLive;
  if (isAmongSteps) stderr.line();
  if (data === undefined) stdout.line(clean(output));
  else stdout.json(data);
  if (isAmongSteps) stderr.line();
}

function exitCodeOf({ ok, denied }: RunResult): number {
  if (!ok) return EXIT.failed;
  return denied.some(({ by }) => by === "unattended") ? EXIT.denied : EXIT.ok;
}

function explain(route: Route, { json }: RunFlags): number {
  if (json) {
    stdout.json(route);
  } else {
    const rows = route.verdicts.map(({ agent, eligible, reason }) => [
      agent === route.agent ? stdout.paint("green", "→") : " ",
      stdout.paint(eligible ? "bold" : "dim", agent),
      eligible ? oneLine(reason) : stdout.paint("dim", oneLine(reason)),
    ]);
    stdout.line(route.agent ? `${route.agent} would run this.` : "This would be refused.");
    stdout.line(table(rows));
  }
  return route.agent ? EXIT.ok : EXIT.failed;
}
