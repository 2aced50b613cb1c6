import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Environment variables. An undefined value removes the variable. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** The user's home folder, according to `env`. */
export function userHome(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}

/** The folder of this user's config, ledger and trust. */
export function stitchworkHome(env: Environment): string {
  return resolvePath(".", env.STITCHWORK_HOME || "~/.stitchwork", env);
}

/** Resolves a path as a shell would, with `~` for the home folder. */
export function resolvePath(from: string, path: string, env: Environment): string {
  return /^~($|[/\\])/.test(path) ? join(userHome(env), path.slice(1)) : resolve(from, path);
}
