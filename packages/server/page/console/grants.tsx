import type { Grant } from "@stitchwork/core";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { usePolled } from "../common/use-polled.ts";
import { act, canChange } from "../store.ts";

/** Another window, or an MCP client, may have given one. */
const POLL_MS = 5000;

/** What "Always allow" has allowed in a session, with a way to take each back. */
export function Grants({ sessionId }: { sessionId: string }): VNode | null {
  const path = `/api/v1/sessions/${sessionId}/grants`;
  const grants = usePolled<{ grants: Grant[] }>(path, POLL_MS).value?.grants ?? [];
  if (grants.length === 0) return null;

  return (
    <details class="grants">
      <summary>Always allowed ({grants.length})</summary>
      <ul>
        {grants.map(({ id, title, covers }) => (
          <li key={id}>
            <span>
              <code>{title}</code> <span class="muted">Covers {covers}.</span>
            </span>
            {canChange.value && (
              <button
                type="button"
                class="quiet"
                onClick={() => void act(() => call("DELETE", `${path}/${id}`))}
              >
                Take back
              </button>
            )}
          </li>
        ))}
      </ul>
    </details>
  );
}
