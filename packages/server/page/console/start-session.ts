import type { SessionSnapshot } from "../../src/snapshot.ts";
import { call } from "../api.ts";
import { activity, sessions } from "../store.ts";

/** Starts a session whose requests come to this page, and opens it. */
export async function startSession(request: object, key?: string): Promise<void> {
  const session = await call<SessionSnapshot>(
    "POST",
    "/api/v1/sessions",
    { ...request, interactive: true },
    { key },
  );
  // The answer may come before the news of the session does.
  if (activity.value && !sessions.value.some(({ id }) => id === session.id)) {
    activity.value = { ...activity.value, sessions: [...sessions.value, session] };
  }
  location.hash = `#/console/${session.id}`;
}
