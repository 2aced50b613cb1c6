import type { Environment } from "../base/home.ts";

/** Confines commands by means of the operating system. `stitchwork` brings one, as `systemSandbox()`. */
export interface Sandbox {
  /** Whether it may work here. It starts no process. */
  isInstalled(env: Environment): boolean;
  /** Tries it, and says what is in the way and what to do about it. */
  problem(env: Environment, allowDomains: readonly string[]): Promise<string | undefined>;
  /** Makes a launcher, with its files in an empty private folder. */
  prepare(bounds: Bounds, folder: string): Promise<Launcher>;
}

/** What one command is held to. Paths are absolute, and have no links. */
export interface Bounds {
  /**
   * `read`: it sees only its `readable` folders and the system's programs. `write`: it sees all but
   * logins and keys, and writes to its `writable` folders. `open`: only `denied` and `readOnly` hold.
   */
  readonly level: "read" | "write" | "open";
  readonly env: Environment;
  readonly readable: readonly string[];
  readonly writable: readonly string[];
  /** Within the writable folders, what must not change. */
  readonly readOnly: readonly string[];
  /** Protected paths that are missing or are links. What a command puts there is set aside afterwards. */
  readonly reserved: readonly string[];
  /** Logins. What is `readable` or `writable` inside them is still that. */
  readonly logins: readonly string[];
  /** What cannot be read, without exception. */
  readonly denied: readonly string[];
  /** The command's own temporary folder, which lasts as long as its session. */
  readonly temp: string;
  readonly allowDomains: readonly string[];
  /** Variables that it keeps although they look like secrets. */
  readonly allowEnv: readonly string[];
}

/** A way to run commands within some bounds. */
export interface Launcher {
  /** A script that is run as `/bin/sh PATH COMMAND`. */
  readonly path: string;
  /** What has been blocked so far, and which setting would allow it. */
  notes(): string[];
  close(): void;
}
