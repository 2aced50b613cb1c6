import { resolve } from "node:path";

import type { ActionFacts, ToolAction } from "../model/action.ts";
import type { SessionInfo } from "../model/session.ts";

/** What models add to a command to see all of its output, or only a part. */
const FOR_READING = /^( 2>&1)?( \| (head|tail)( -n)?( -?\d+)?)?$/;

/** Whether a command is the session's `verify`, which Stitchwork is going to run anyway. */
export function isOwnCheck(
  { kind, title, mcpServer }: ToolAction,
  { folder }: ActionFacts,
  { settings }: SessionInfo,
): boolean {
  const { cwd, permissions } = settings;
  const verify = settings.verify?.trim();
  const isInPlace = resolve(cwd, folder ?? ".") === cwd;
  if (
    !verify ||
    kind !== "execute" ||
    mcpServer !== undefined ||
    !isInPlace ||
    permissions === "deny-all"
  ) {
    return false;
  }
  const script = title.trim();
  // A folder's name must not be able to add a command.
  const starts = /^[\w/.@-]+$/.test(cwd) ? [verify, `cd ${cwd} && ${verify}`] : [verify];
  return starts.some(
    (start) => script.startsWith(start) && FOR_READING.test(script.slice(start.length)),
  );
}
