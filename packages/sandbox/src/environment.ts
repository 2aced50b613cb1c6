// The variables of a confined command.
import type { Bounds } from "@stitchwork/core";
import { shellQuote } from "@stitchwork/core/adapter";

/** All that a read keeps. */
const NEEDED =
  "^(PATH|HOME|PWD|USER|LANG|LC_.*|TZ|TERM|NO_COLOR|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|NOSYSTEM))$";
const SECRET =
  "(^|_)(API_?KEY|KEY|PAT|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH|PROXY)(_|$)|^(STITCHWORK_PARENT|OPENCODE_CONFIG_CONTENT|PGPASSWORD)$";
/** Tools that would otherwise fail on the read-only home folder. */
const CACHES = ["npm_config_cache", "GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR"];

/** Lines that remove what a command must not see. */
export function scrubbing({ level, allowEnv }: Bounds): string[] {
  if (level === "open") return [];
  const isKept = `name ~ /^(${["GIT_CONFIG_KEY_[0-9]+", ...allowEnv].join("|")})$/`;
  const isDropped =
    level === "read" ? `name !~ /${NEEDED}/` : `toupper(name) ~ /${SECRET}/ && !(${isKept})`;
  const program = `BEGIN { for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/ && ${isDropped}) print name }`;
  return [`names=$(awk ${shellQuote(program)}) || exit 126`, "unset -v names $names"];
}

/** What is set for it. `temp` is where it finds its temporary folder. */
export function variablesOf(
  { level, allowDomains }: Bounds,
  temp: string,
  attributes: string,
): Record<string, string> {
  const git = {
    GIT_CONFIG_PARAMETERS: `${shellQuote(`core.attributesFile=${attributes}`)} 'core.fsmonitor=false'`,
  };
  if (level === "open") return git;
  return {
    ...git,
    ...Object.fromEntries(CACHES.map((name) => [name, `${temp}/.${name}`])),
    ...(allowDomains.length === 0 && { npm_config_fetch_retries: "0" }),
    TMPDIR: temp,
    GIT_OPTIONAL_LOCKS: "0",
    GIT_PAGER: "cat",
  };
}

export function proxyVariables(port: number): Record<string, string> {
  const [url, own] = [`http://127.0.0.1:${port}`, "localhost,127.0.0.1,::1"];
  return {
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    http_proxy: url,
    https_proxy: url,
    NO_PROXY: own,
    no_proxy: own,
    NODE_USE_ENV_PROXY: "1",
  };
}
