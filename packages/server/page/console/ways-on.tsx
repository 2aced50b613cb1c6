import type { Message } from "@stitchwork/core";
import { GO_ON } from "@stitchwork/core/transcript";
import type { VNode } from "preact";

import type { SessionSnapshot } from "../../src/snapshot.ts";
import { act, nameOf } from "../store.ts";
import { startSession } from "./start-session.ts";

/** After a turn that ended at a spent plan: the same conversation again, later or elsewhere. */
export function WaysOn({
  session,
  messages,
}: {
  session: SessionSnapshot;
  messages: readonly Message[];
}): VNode | null {
  const last = messages.at(-1);
  const kind = last?.role === "end" && last.result.failure?.kind;
  if (kind !== "quota" && kind !== "rate_limit") return null;

  const { id, provider, cwd, permissions, name } = session;
  const request = {
    from: { agent: session.agent ?? provider, id },
    prompt: GO_ON,
    cwd,
    permissions,
    name,
  };
  const goOn = (way: object) => (): void =>
    void act(() =>
      startSession({ ...request, ...way }, `${last?.id} ${id} ${JSON.stringify(way)}`),
    );
  return (
    <div class="actions">
      {provider !== "auto" && (
        <button type="button" class="primary" onClick={goOn({ provider: "auto" })}>
          Continue on another agent
        </button>
      )}
      <button type="button" onClick={goOn({ provider, waitForQuota: true })}>
        Wait for {provider === "auto" ? "a plan" : nameOf(provider)}
      </button>
    </div>
  );
}
