import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";

import type { Environment } from "../base/home.ts";

/**
 * Waits for its stdin to close, then ends every process whose environment holds the mark, with
 * all their descendants. Agents put their tools in new process groups, which a group kill would
 * miss, and a mark, unlike a remembered pid, cannot come to mean a stranger. The rest of their
 * process groups go too, because macOS shows no environment for Apple's own programs, such as sh.
 *
 * It is a shell script so that the watchdog costs 1 MB and survives any bundling of the host.
 * The mark comes in two halves so that the script's own command lines never contain it.
 */
const SWEEP = String.raw`
read -r _
marked() {
  if [ -r /proc/self/environ ]; then
    printf '%s%s\n' "$1" "$2" | grep -lsF -f - /proc/[0-9]*/environ | cut -d/ -f3
  else
    ps -axwwE -o pid=,command= | awk -v a="$1" -v b="$2" 'index($0, a b) { print $1 }'
  fi
}
table() {
  if [ -r /proc/self/stat ]; then
    cat /proc/[0-9]*/stat | sed 's/ (.*) / /'
  else
    ps -axo pid=,state=,ppid=,pgid=
  fi
}
any_alive() {
  for pid; do kill -0 "$pid" && return; done
  false
}
family() {
  any_alive "$@" && table | awk -v roots="$*" '
    BEGIN { split(roots, list); for (i in list) ours[list[i]] = 1 }
    $2 !~ /^Z/ { parent[$1] = $3; group[$1] = $4; if ($1 in ours) groups[$4] = 1 }
    END {
      for (pid in parent) if (group[pid] in groups) ours[pid] = 1
      for (pid in parent) {
        for (at = pid; at in parent && !(at in ours); at = parent[at]) continue
        if (at in ours) print pid
      }
    }'
}
left=$(family $(marked "$1" "$2"))
[ -n "$left" ] || exit 0
kill -TERM $left
for pause in 0.01 0.02 0.05 0.1 0.1 0.2 0.2 0.3 0.5 last 0.05 0.2; do
  left=$(family $left $(marked "$1" "$2"))
  [ -n "$left" ] || exit 0
  [ $pause = last ] && force=yes
  if [ -n "$force" ]; then kill -KILL $left; fi
  [ $pause = last ] || sleep $pause
done
`;

const MARK_PREFIX = "STITCHWORK_OWNER_";

/** Sees to it that no agent or descendant outlives its use, or the host however that dies. */
export class Reaper {
  readonly #id = randomBytes(8).toString("hex");
  #marks = 0;
  /** The marks of the trees that have not been swept. */
  readonly #unswept = new Set<string>();
  #watchdog: ChildProcess | undefined;

  /** The variable that marks one new process tree, and the function that ends that tree. */
  adopt(): { env: Environment; mark?: string; end: (root: ChildProcess) => Promise<void> } {
    if (process.platform === "win32") return { env: {}, end: endWindowsTree };

    if (!this.#watchdog || !isRunning(this.#watchdog)) {
      this.#watchdog = startSweep(`${this.#id}=`);
      this.#watchdog.unref();
      (this.#watchdog.stdin as Socket | undefined)?.unref();
    }
    const value = `${++this.#marks};`;
    this.#unswept.add(value);
    return {
      // The id is in the name, so that an agent of a nested gateway keeps the outer mark too.
      env: { [MARK_PREFIX + this.#id]: value },
      mark: `${MARK_PREFIX}${this.#id}=${value}`,
      end: async () => {
        const sweep = startSweep(`${this.#id}=${value}`);
        await finish(sweep);
        if (sweep.exitCode === 0) this.#unswept.delete(value);
      },
    };
  }

  /** Ends whatever is left, and the watchdog. */
  async close(): Promise<void> {
    const watchdog = this.#watchdog;
    this.#watchdog = undefined;
    if (this.#unswept.size === 0) watchdog?.kill("SIGKILL");
    if (watchdog) await finish(watchdog);
  }
}

function startSweep(mark: string): ChildProcess {
  const sweep = spawn("/bin/sh", ["-c", SWEEP, "stitchwork-watchdog", MARK_PREFIX, mark], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
    stdio: ["pipe", "ignore", "ignore"],
    // Ctrl-C, and a kill of the host's process group, must not reach it.
    detached: true,
  });
  sweep.on("error", () => {});
  sweep.stdin?.on("error", () => {});
  return sweep;
}

/** Windows ends the agents by itself when the host dies, because Node puts them in a job object. */
async function endWindowsTree(root: ChildProcess): Promise<void> {
  if (!isRunning(root)) return;
  await finish(spawn("taskkill", ["/T", "/F", "/PID", String(root.pid)], { windowsHide: true }));
}

function finish(helper: ChildProcess): Promise<void> {
  return new Promise((resolve) => {
    helper.on("error", () => resolve());
    helper.on("exit", () => resolve());
    if (!isRunning(helper)) resolve();
    helper.ref();
    helper.stdin?.end();
  });
}

function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}
