import { constants } from "node:os";

import { sqliteJournal } from "@stitchwork/core";

import { describeAgent, describeEvent } from "../diagnostics/describe.ts";
import { type Ending, follow } from "../diagnostics/follow.ts";
import { agentDetail, SCHEMA } from "../diagnostics/projection.ts";
import { selectAgent } from "../diagnostics/select.ts";
import { runtimeOf } from "../diagnostics/tree.ts";
import { catchInterruption, EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { unicodeEscape } from "../terminal/text.ts";

const CTRL_C = 128 + constants.signals.SIGINT;

const ENDINGS: Record<Ending, [text: string, code: number]> = {
  agent_destroyed: ["The agent was destroyed.", EXIT.ok],
  instance_stopped: ["Its hub has stopped.", EXIT.failed],
  instance_unknown: [
    "Its hub's lock file cannot be read, so the hub may have stopped.",
    EXIT.failed,
  ],
  instance_replaced: ["Its hub has restarted. Attach again to follow it.", EXIT.failed],
  interrupted: ["Detached.", EXIT.ok],
};

/** `stitchwork agents attach` */
export default async function attach(
  { json, history }: CommonFlags & { history: number },
  id: string,
): Promise<number> {
  const match = selectAgent(id);
  const { place, session, warnings } = match;
  for (const { message } of warnings) stderr.warn(message);
  const print = (fields: object, text: () => string): void => {
    stdout.line(json ? jsonLine({ schema: SCHEMA, ...fields }) : text());
  };

  const interruption = catchInterruption();
  const readerLeft = new AbortController();
  process.stdout.on("error", () => readerLeft.abort());
  const journal = sqliteJournal(place.files.journalPath, { readOnly: true });
  try {
    const agent = agentDetail(place, journal, session);
    const runtime = session && runtimeOf(session);
    print({ kind: "snapshot", agent }, () => `${describeAgent(agent, runtime)}\n\n`);
    const reason = await follow(match, journal, {
      history,
      signal: AbortSignal.any([interruption.signal, readerLeft.signal]),
      onEvent: (event) => print({ kind: "event", event }, () => describeEvent(event)),
    });
    const [text, code] = ENDINGS[reason];
    print({ kind: "terminal", reason }, () => stdout.paint("dim", text));
    // Ctrl-C is the usual way to leave, and so a success.
    return interruption.exitCode === CTRL_C ? EXIT.ok : (interruption.exitCode ?? code);
  } finally {
    journal.close();
  }
}

function jsonLine(value: object): string {
  return JSON.stringify(value).replaceAll(/[\x7f-\x9f]/g, unicodeEscape);
}
