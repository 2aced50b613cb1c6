// Which login Claude Code uses, as far as that can be told with no process.
import { fingerprint, type Host } from "@stitchwork/core/adapter";

import { configPath, readState } from "./cli.ts";

/** Variables that locate the CLI, its settings and its login, or that are its login. */
const LOGIN_VARIABLE =
  /^(CLAUDE_CONFIG_DIR|CLAUDE_CODE_(EXECUTABLE|OAUTH_TOKEN|USE_\w+)|ANTHROPIC_(BASE_URL|API_KEY|AUTH_TOKEN))$/;

export function loginEnv(host: Host): string[] {
  return Object.keys(host.env).filter((name) => LOGIN_VARIABLE.test(name));
}

export function loginId(host: Host): string {
  if (host.env.CLAUDE_CODE_OAUTH_TOKEN) return host.env.CLAUDE_CODE_OAUTH_TOKEN;

  // This file is rewritten at each renewal, so it serves only where nothing names the account.
  const stored = configPath(host, ".credentials.json");
  return accountName(host) ?? stored + fingerprint([stored]);
}

export function accountName(host: Host): string | undefined {
  const { accountUuid, organizationUuid, emailAddress } = readState(host).oauthAccount ?? {};
  const name = accountUuid ?? emailAddress;
  return name ? [name, organizationUuid].join() : undefined;
}
