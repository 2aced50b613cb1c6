import { agentError, type Environment } from "@stitchwork/core/adapter";

import type { Connection } from "./connection.ts";

/** How to log in to an agent through the protocol. */
export interface AcpAuth {
  /** For each of the agent's login methods, the name of the variable that holds its credential. */
  readonly auth?: Readonly<Record<string, string>>;
  /** With no credential for any method: `skip` (the default) relies on the agent's own login. */
  readonly authPolicy?: "skip" | "fail";
}

/** Logs in with the first method that has a credential. The agent reads it from its environment. */
export async function authenticate(
  { peer, agent }: Connection,
  { auth = {}, authPolicy }: AcpAuth,
  env: Environment,
): Promise<void> {
  const methods = (agent.authMethods ?? []).map(({ id }) => id);
  const methodId = methods.find((id) => env[auth[id] ?? ""]);
  if (methodId !== undefined) {
    await peer.request("authenticate", { methodId });
  } else if (authPolicy === "fail" && methods.length > 0) {
    const unset = methods.flatMap((id) => auth[id] ?? []);
    const step =
      unset.length > 0
        ? `Set ${unset.join(" or ")}.`
        : `In "auth", name the environment variable for one of them.`;
    const message = `There is no credential for the agent's login methods (${methods.join(", ")}). ${step}`;
    throw agentError({ kind: "auth", message });
  }
}
