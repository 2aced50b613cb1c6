import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A private folder that is made at its first use, and that does not outlive this process. */
export class TempFolder {
  #made: { path: string; watchdog: ChildProcess } | undefined;

  get path(): string {
    return (this.#made ??= make()).path;
  }

  /** Removes one entry, or with none the whole folder. */
  remove(name = ""): void {
    if (!this.#made) return;
    try {
      rmSync(join(this.#made.path, name), { recursive: true, force: true });
    } catch {
      // A command has taken away its permissions. The system clears it in the end.
    }
    if (name) return;
    this.#made.watchdog.kill();
    this.#made = undefined;
  }
}

function make(): { path: string; watchdog: ChildProcess } {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "stitchwork-")));
  // Its stdin closes however this process ends.
  const watchdog = spawn(
    "/bin/sh",
    ["-c", 'read -r _; exec rm -rf -- "$1"', "stitchwork-watchdog", path],
    {
      cwd: "/",
      env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    },
  );
  watchdog.on("error", () => {}).unref();
  (watchdog.stdin as Socket | null)?.on("error", () => {}).unref();
  return { path, watchdog };
}
