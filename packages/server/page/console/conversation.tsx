import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { SessionSnapshot } from "../../src/snapshot.ts";
import { call } from "../api.ts";
import { counted } from "../common/format.ts";
import { act, canChange, requests } from "../store.ts";
import { Composer } from "./composer.tsx";
import { EntryView } from "./entry.tsx";
import { Grants } from "./grants.tsx";
import { PermissionCard } from "./permission-card.tsx";
import { SessionStatus, titleOf } from "./session-tree.tsx";
import { useTranscript } from "./use-transcript.ts";
import { WaysOn } from "./ways-on.tsx";

/** How many messages are drawn at first, and added by "Show earlier". */
const PAGE_LENGTH = 100;
const NEAR_END_PX = 60;

/** One session: what was said, what waits for an answer, and a place to write. */
export function Conversation({ session }: { session: SessionSnapshot }): VNode {
  const path = `/api/v1/sessions/${session.id}`;
  const isBusy = session.state === "busy";

  async function remove(): Promise<void> {
    if (!confirm("Delete this session, its subagents and all that was said in them?")) return;
    if (await act(() => call("DELETE", `/api/v1/history/${session.id}`))) {
      location.hash = "#/console";
    }
  }

  return (
    <section class="conversation" aria-labelledby="conversation-title">
      <header>
        <div>
          <h2 id="conversation-title">{titleOf(session)}</h2>
          <p class="facts">
            <SessionStatus session={session} />
            <span>{session.permissions}</span>
            <span>{counted(session.usedTokens, "token")}</span>
            <span class="path">{session.cwd}</span>
          </p>
          <Grants sessionId={session.id} />
        </div>
        {canChange.value && (
          <button type="button" class="quiet" onClick={() => void remove()}>
            Delete
          </button>
        )}
      </header>
      <Log session={session} />
      {canChange.value && (
        <Composer
          place={session.id}
          placeholder={isBusy ? "Steer it, or queue what comes next" : "Send a message"}
          action="Send"
          onSend={(draft, key) => call("POST", `${path}/messages`, draft, { key })}
        >
          {isBusy && (
            <button type="button" onClick={() => void act(() => call("POST", `${path}/interrupt`))}>
              Interrupt
            </button>
          )}
        </Composer>
      )}
    </section>
  );
}

function Log({ session }: { session: SessionSnapshot }): VNode {
  const { id: sessionId } = session;
  const isBusy = session.state === "busy";
  const isScrolledUp = useSignal(false);
  const messages = useTranscript(sessionId);
  const waiting = requests.value.filter((request) => request.sessionId === sessionId);
  const length = useSignal(PAGE_LENGTH);
  const scroller = useRef<HTMLDivElement>(null);
  const followsEnd = useRef(true);
  const first = Math.max(0, messages.length - length.value);

  useLayoutEffect(() => {
    if (followsEnd.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  });

  return (
    <div
      ref={scroller}
      class="log"
      role="log"
      aria-label="Transcript"
      aria-busy={isBusy && waiting.length === 0}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        followsEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        isScrolledUp.value = !followsEnd.current;
      }}
    >
      {first > 0 && (
        <button type="button" class="quiet" onClick={() => (length.value += PAGE_LENGTH)}>
          Show earlier
        </button>
      )}
      {messages.slice(first).map((message) => (
        <EntryView key={message.id} message={message} />
      ))}
      {waiting.map((request) => (
        <PermissionCard key={request.id} request={request} />
      ))}
      {!isBusy && canChange.value && <WaysOn session={session} messages={messages} />}
      {waiting.length > 0 && isScrolledUp.value && (
        <button
          type="button"
          class="jump"
          onClick={() => scroller.current?.scrollTo(0, scroller.current.scrollHeight)}
        >
          A request is waiting for you
        </button>
      )}
    </div>
  );
}
