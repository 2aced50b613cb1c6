import type { VNode } from "preact";

import { PermissionCard } from "./console/permission-card.tsx";
import { connection, lab, nameOf, openSessionId, problem, requests, sessions } from "./store.ts";

/** What needs the user's attention, whichever view is open. */
export function Notices(): VNode {
  const elsewhere = requests.value.filter(({ sessionId }) => sessionId !== openSessionId.value);
  return (
    <div class="notices">
      {connection.value === "lost" && (
        <p class="notice bad" role="alert">
          The server is not answering. This is the last known state; the page will reconnect by
          itself.
        </p>
      )}
      {connection.value === "locked" && (
        <p class="notice bad" role="alert">
          The server no longer takes this page’s token. Open the link that it printed.
        </p>
      )}
      {lab.value?.notices.map((text) => (
        <p key={text} class="notice" role="status">
          {text}
        </p>
      ))}
      {problem.value && (
        <p class="notice bad" role="alert">
          <span>{problem.value}</span>
          <button type="button" class="quiet" onClick={() => (problem.value = undefined)}>
            Dismiss
          </button>
        </p>
      )}
      {elsewhere.map((request) => {
        // A run has no conversation to open, so it is answered here.
        if (!sessions.value.some(({ id }) => id === request.sessionId)) {
          return <PermissionCard key={request.id} request={request} />;
        }
        return (
          <p key={request.id} class="notice">
            <span>
              {nameOf(request.agent)} is waiting for your answer: <code>{request.title}</code>
            </span>
            <a href={`#/console/${request.sessionId}`}>Review</a>
          </p>
        );
      })}
    </div>
  );
}
