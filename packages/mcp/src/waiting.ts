import type { InputRequiredResult } from "@modelcontextprotocol/server";
import type { WaitResult } from "@stitchwork/core";

import { withProgress } from "./progress.ts";
import type { Call } from "./tool.ts";

/** How a wait for one turn ended. With neither member, the time ran out. */
interface WaitOutcome {
  readonly ready?: WaitResult["ready"][number];
  /** The call's result, if the client must first ask the person. */
  readonly form?: InputRequiredResult;
}

/** Waits for a turn's end or its request. A run's request goes to the person where there is one. */
export function waitForTurn(call: Call, turnId: string, waitMs: number): Promise<WaitOutcome> {
  const { gateway, person, request } = call;
  const { sessions } = gateway;
  const deadline = performance.now() + waitMs;
  const bounds = (): { timeoutMs: number; signal: AbortSignal } => ({
    timeoutMs: deadline - performance.now(),
    signal: request.signal,
  });

  person.takeReply(request);
  return withProgress(call, turnId, async () => {
    do {
      const [ready] = (await sessions.wait([turnId], bounds())).ready;
      if (!ready?.permission) return { ready };
      const { turn, permission } = ready;
      if (!sessions.get(turn.sessionId).info.isRun || !person.canBeAsked(request)) return { ready };
      if (request.envelope) return { ready, form: person.askByResult(permission, request, turnId) };

      const changed = sessions.turn(turnId).changed(turn.revision, bounds());
      await Promise.race([person.ask(permission, request), changed]);
    } while (bounds().timeoutMs > 0 && !request.signal.aborted);
    return {};
  });
}
