import { sep } from "node:path";

import { isChange, type ToolAction } from "../model/action.ts";
import { isSecret } from "./modes.ts";
import type { PermissionScope } from "./scope.ts";

/**
 * An action as people are shown it: a change in the caller's own folder goes by relative paths.
 * Any other folder may be an agent's choice, which a short path would hide.
 */
export function shownAction(action: ToolAction, { info, caller }: PermissionScope): ToolAction {
  const { kind, title, paths, diff } = action;
  // Whoever is asked may be an agent, and a diff has the lines that were there before.
  if (diff && paths?.some(isSecret)) {
    action = { ...action, diff: diff.replaceAll(/^([- ]).*/gm, "$1(hidden)") };
  }
  const prefix = info.settings.cwd + sep;
  if (!isChange(kind) || !paths?.every((path) => path.startsWith(prefix))) return action;
  if (!caller.isOwnFolder(info.settings.cwd)) return action;
  const shorten = (path: string): string => path.slice(prefix.length);
  return {
    ...action,
    title: paths.reduce((text, path) => text.replaceAll(path, () => shorten(path)), title),
    paths: paths.map(shorten),
  };
}
