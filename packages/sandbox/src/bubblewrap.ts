import { statSync } from "node:fs";
import { dirname } from "node:path";

import type { Bounds } from "@stitchwork/core";
import { foldersDownTo, isInside } from "@stitchwork/core/adapter";

import {
  existing,
  hiddenPlaces,
  homesOf,
  linksTo,
  listeningSockets,
  shownPlaces,
  SYSTEM,
} from "./places.ts";

// The arguments for bubblewrap. sandbox-runtime can write them too, but it then puts a dozen
// placeholder files into the project, and forbids the Unix sockets that test runners use.

export const ISOLATION =
  "--unshare-all --cap-drop ALL --new-session --die-with-parent --dev /dev --proc /proc".split(" ");

/** The files that a launcher lends to its sandbox. */
export interface Props {
  /** What is found in place of a hidden file. */
  readonly notice: string;
  /** Shown read-only, at their own paths. */
  readonly files: readonly string[];
}

/** Of two wishes for one path, the later counts. */
const WISHES = ["veil", "hide", "link", "show", "write", "pin", "freeze", "deny"] as const;
type Wish = (typeof WISHES)[number];
type State = "hidden" | "shown" | "writable" | "denied";

/** A sandbox's arguments, and the other programs' sockets that are still in sight in it. */
export interface Mounts {
  readonly args: readonly string[];
  readonly sockets: readonly string[];
}

export function bubblewrapArguments(bounds: Bounds, { notice, files }: Props): Mounts {
  const { level, temp, writable, readOnly, denied } = bounds;
  const isOpen = level === "open";
  const shown = isOpen ? [] : shownPlaces(bounds);
  const links = linksTo(shown);
  const listening = isOpen
    ? []
    : listeningSockets().filter((path) => !isInside(dirname(temp), path));
  const wishes: Record<Wish, readonly string[]> = {
    // A home is built up anew, since a mount on a file is lost when that file is replaced.
    veil: isOpen ? [] : homesOf(bounds.env),
    hide: isOpen ? [] : [...hiddenPlaces(bounds), dirname(dirname(temp))],
    link: [...links.keys()],
    show: [...existing(shown), ...files],
    write: writable,
    // A mount stays with a folder that is renamed, but the next command would look for it in the old place.
    pin:
      level === "write"
        ? [...readOnly, ...denied].flatMap((path) => foldersDownTo(dirname(path)))
        : [],
    freeze: readOnly,
    deny: [...denied, ...listening],
  };
  const [start, states] = startOf(bounds);
  const ordered = WISHES.flatMap((wish) =>
    [...new Set(wishes[wish])].map((path) => ({ wish, path })),
  );
  const mounts = ordered.toSorted((a, b) => a.path.length - b.path.length);

  const [args, sealing]: [string[], string[]] = [start, level === "read" ? ["/"] : []];
  const sockets: string[] = [];
  for (const { wish, path } of mounts) {
    const before = foldersDownTo(path)
      .map((folder) => states.get(folder))
      .findLast(Boolean);
    const after = stateAfter(wish, before);
    const isPassed =
      wish !== "deny" &&
      mounts.some((other) => other.wish !== "hide" && other.path.startsWith(`${path}/`));
    const isWanted = mounts.some(
      (other) => other.path === path && ["link", "show", "write"].includes(other.wish),
    );
    const closed = isPassed ? "0111" : "0";
    const permissions = ["--perms", wish === "veil" ? "0755" : closed];
    if (after) states.set(path, after);

    if (wish === "link" && before === "hidden") args.push("--symlink", links.get(path) ?? "", path);
    // So that a program is refused, and does not just find nothing.
    else if (wish === "hide" && sealing.includes(dirname(path)) && !isWanted) {
      args.push(...permissions, "--dir", path);
    } else if (after === "shown") {
      args.push(wish === "show" ? "--ro-bind-try" : "--ro-bind", path, path);
    } else if (after === "writable") args.push("--bind", path, path);
    else if (!after || (isWanted && wish !== "deny")) continue;
    else if (listening.includes(path)) sockets.push(path);
    else if (statSync(path).isDirectory()) {
      args.push(...permissions, "--tmpfs", path);
      sealing.push(path);
    } else args.push("--ro-bind", notice, path);
  }
  return { args: [...args, ...sealing.flatMap((path) => ["--remount-ro", path])], sockets };
}

/** The first mounts, and what they show of the machine's own files. */
function startOf({ level, temp }: Bounds): [string[], Map<string, State>] {
  if (level === "open") return [["--dev-bind", "/", "/"], new Map([["/", "writable"]])];
  const own = [...ISOLATION, "--tmpfs", "/run", "--bind", temp, "/tmp"];
  const replaced = ["/run", "/tmp", "/dev"].map((path): [string, State] => [path, "hidden"]);
  const system = SYSTEM.filter((path) => level === "read" || path.startsWith("/run/"));
  const shown = [...(level === "read" ? [] : ["/"]), ...system].map((path): [string, State] => [
    path,
    "shown",
  ]);
  const args = [
    ...(level === "read" ? [] : ["--ro-bind", "/", "/"]),
    ...own,
    ...system.flatMap((path) => ["--ro-bind-try", path, path]),
  ];
  return [args, new Map([["/", "hidden"], ...replaced, ...shown])];
}

/** Undefined if the wish needs no mount. */
function stateAfter(wish: Wish, before: State | undefined): State | undefined {
  const isInSight = before === "shown" || before === "writable";
  if (before === "denied") return undefined;
  switch (wish) {
    case "veil":
      // It may lie in the private /tmp, where writing to it would seem to work.
      return before === "writable" ? undefined : "hidden";
    case "link":
      return undefined;
    case "hide":
      return isInSight ? "hidden" : undefined;
    case "show":
      return isInSight ? undefined : "shown";
    case "write":
      return before === "writable" ? undefined : "writable";
    case "pin":
      return before === "writable" ? "writable" : undefined;
    case "freeze":
      return before === "writable" ? "shown" : undefined;
    case "deny":
      return isInSight ? "denied" : undefined;
  }
}
