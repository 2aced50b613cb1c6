import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

// Looks at processes that no watchdog has marked: through /proc on Linux, and ps and lsof elsewhere.

const IS_LINUX = process.platform === "linux";
/** lsof is too slow to be asked more often. */
const LSOF_MEMORY_MS = 2000;

interface Row {
  readonly pid: number;
  readonly parent: number;
  /** The letter that ps shows: `T` is stopped, and `Z` has ended. */
  readonly state: string;
  readonly name: string;
}

let lastLsof = { at: 0, files: [] as string[] };

/** A process and its descendants, parents first. */
export function familyOf(pid: number): number[] {
  const children = Map.groupBy(table(), ({ parent }) => parent);
  const below = (each: number): number[] => [
    each,
    ...(children.get(each) ?? []).flatMap((row) => below(row.pid)),
  ];
  return below(pid);
}

/** The processes that have a variable, as `NAME=value`, and are no longer descendants of the one that was given it. */
export function straysOf(pid: number, mark: string): number[] {
  const family = familyOf(pid);
  const marked = IS_LINUX
    ? readdirSync("/proc")
        .map(Number)
        .filter(
          (each) => each && orNothing(() => readFileSync(`/proc/${each}/environ`))?.includes(mark),
        )
    : linesFrom("/bin/ps", ["-axwwE", "-o", "pid=,command="])
        .filter((line) => line.includes(mark))
        .map((line) => Number.parseInt(line));
  return marked.filter((each) => !family.includes(each));
}

export function isStopped(pid: number): boolean {
  return table([pid])[0]?.state === "T";
}

export function isAlive(pid: number): boolean {
  return (table([pid])[0]?.state ?? "Z") !== "Z";
}

/** Whether a program of this name runs in a folder. Where folders cannot be seen, in any. */
export function runsIn(name: string, cwd: string): boolean {
  return table().some(
    (row) =>
      row.name.includes(name) &&
      (!IS_LINUX || orNothing(() => readlinkSync(`/proc/${row.pid}/cwd`)) === cwd),
  );
}

/** The paths of the files that these processes have open. */
export function filesOpenIn(pids: readonly number[]): string[] {
  if (IS_LINUX) {
    return pids.flatMap((pid) => {
      const folder = `/proc/${pid}/fd`;
      const names = orNothing(() => readdirSync(folder)) ?? [];
      return names.flatMap((name) => orNothing(() => readlinkSync(`${folder}/${name}`)) ?? []);
    });
  }
  if (Date.now() - lastLsof.at > LSOF_MEMORY_MS) {
    const files = linesFrom("/usr/sbin/lsof", ["-Fn", "-p", pids.join()]).map((line) =>
      line.slice(1),
    );
    lastLsof = { at: Date.now(), files };
  }
  return lastLsof.files;
}

function table(pids?: readonly number[]): Row[] {
  if (!IS_LINUX) {
    return linesFrom("/bin/ps", [
      "-o",
      "pid=,ppid=,state=,ucomm=",
      ...(pids ? ["-p", pids.join()] : ["-ax"]),
    ]).flatMap((line) => {
      const [, pid, parent, state = "", name = ""] = /(\d+) +(\d+) +(\w)\S* +(.*)/.exec(line) ?? [];
      return pid ? [{ pid: Number(pid), parent: Number(parent), state, name }] : [];
    });
  }
  return (pids ?? readdirSync("/proc").map(Number).filter(Boolean)).flatMap((pid) => {
    const stat = orNothing(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "";
    const [, name = "", state, parent] = /\((.*)\) (\w) (\d+)/s.exec(stat) ?? [];
    return state ? [{ pid, parent: Number(parent), state, name }] : [];
  });
}

function linesFrom(program: string, args: readonly string[]): string[] {
  return (
    orNothing(() => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" }).split("\n")) ??
    []
  );
}

/** A process may end while it is looked at. */
function orNothing<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
