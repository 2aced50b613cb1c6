import type { Gateway, RunRequest } from "@stitchwork/core";

import type { Link } from "./link.ts";

/** Runs one task for a subagent's `stitchwork run`, which cancels it by leaving or by any word. */
export async function openRunDoor(
  gateway: Gateway,
  link: Link,
  request: RunRequest,
): Promise<void> {
  const left = new AbortController();
  void link.next().finally(() => left.abort());
  link.send({ result: await gateway.run({ ...request, signal: left.signal }) });
}
