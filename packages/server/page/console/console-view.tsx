import type { ConversationInfo } from "@stitchwork/core";
import type { VNode } from "preact";

import { formatTime } from "../common/format.ts";
import { usePolled } from "../common/use-polled.ts";
import {
  activity,
  canChange,
  inConsole,
  nameOf,
  openPastId,
  openSessionId,
  sessions,
} from "../store.ts";
import { Conversation } from "./conversation.tsx";
import { NewSession } from "./new-session.tsx";
import { SessionTree } from "./session-tree.tsx";

const PAST_MS = 15_000;

/** Every session of the workspace, and the one that is open. */
export function ConsoleView(): VNode {
  const isWanted = inConsole.value && canChange.value;
  const listed = usePolled<{ conversations: ConversationInfo[] }>(
    isWanted ? "/api/v1/conversations" : undefined,
    PAST_MS,
  );
  const past =
    listed.value?.conversations.filter(
      ({ id }) => !sessions.value.some((each) => each.id === id),
    ) ?? [];
  return (
    <div class="console">
      <nav class="sessions" aria-label="Sessions">
        <header>
          <h2>Sessions</h2>
          {canChange.value && (
            <a class="button" href="#/console">
              New
            </a>
          )}
        </header>
        <SessionTree />
        {past.length > 0 && <Past conversations={past} />}
      </nav>
      <OpenSession from={past.find(({ id }) => id === openPastId.value)} />
    </div>
  );
}

/** What was done in this folder outside the lab. */
function Past({ conversations }: { conversations: readonly ConversationInfo[] }): VNode {
  return (
    <>
      <header>
        <h2>Earlier</h2>
      </header>
      <ul>
        {conversations.map(({ id, firstLine, agent, source, updatedAt }) => (
          <li key={id}>
            <a href={`#/console/from/${id}`} aria-current={id === openPastId.value && "page"}>
              <span class="title">{firstLine}</span>
              <span class="status off">
                {nameOf(agent)}
                {source === "vendor" && "’s own CLI"} · {formatTime(updatedAt, Date.now())}
              </span>
            </a>
          </li>
        ))}
      </ul>
    </>
  );
}

function OpenSession({ from }: { from: ConversationInfo | undefined }): VNode | null {
  const id = openSessionId.value;
  if (!activity.value) return null;
  const session = sessions.value.find((each) => each.id === id);
  if (session) return <Conversation key={session.id} session={session} />;
  if (id) return <p class="empty">This session has ended.</p>;
  return canChange.value ? (
    <NewSession key={from?.id} from={from} />
  ) : (
    <p class="empty">Choose a session to watch.</p>
  );
}
