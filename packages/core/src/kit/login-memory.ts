import type { Host } from "../process/host.ts";
import { remember, type RememberOptions } from "./support-file.ts";

/** An administrator's settings are not watched. */
const LOGIN_MEMORY_MS = 3_600_000;

/** All that a CLI's answer about its login depends on. */
export interface LoginSources extends Omit<RememberOptions, "maxAgeMs"> {
  readonly files: readonly string[];
  /** Matches the names of the variables that the CLI reads. */
  readonly variables: RegExp;
}

/** Keeps a CLI's answer about who pays from one process to the next, for an hour at most. */
export function rememberLogin(
  host: Pick<Host, "env">,
  { files, variables, question, key }: LoginSources,
  ask: () => Promise<string>,
): Promise<string> {
  const values = Object.entries(host.env).filter(([name]) => variables.test(name));
  return remember(host, files, ask, { question, key: [values, key], maxAgeMs: LOGIN_MEMORY_MS });
}
