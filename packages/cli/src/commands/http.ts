import { StitchworkError } from "@stitchwork/core";

import { stderr, stdout } from "../terminal/output.ts";
import { serveUntilStopped, type WebFlags } from "../web/serve.ts";

const LOOPBACK = /^(localhost|::1|127(\.\d{1,3}){3})$/i;

/** `stitchwork http`: the API and the page, on any address. */
export default function http(flags: WebFlags): Promise<number> {
  const { host, auth } = flags;
  const isLocal = LOOPBACK.test(host);
  if (host === "") throw new StitchworkError("INVALID_ARGUMENT", "Give --host an address.");
  if (!isLocal && !auth) {
    const message = `--no-auth is for loopback only. Leave it out to listen on ${host}.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }

  return serveUntilStopped(flags, ({ href, origin, searchParams }) => {
    if (!isLocal) {
      stderr.warn(
        `${host} is not loopback, and HTTP is not encrypted. Whoever gets the token can run commands as you, so use a network that you trust.`,
      );
    }
    if (!auth) {
      stderr.warn("The API asks for no token, so any program on this machine can act as you.");
    }
    stdout.line(`API    ${origin}/api/v1`);
    if (auth) stdout.line(`Token  ${searchParams.get("token")}`);
    stdout.line(`Lab    ${href}`);
  });
}
