import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import type { Bounds } from "@stitchwork/core";
import { userHome } from "@stitchwork/core/adapter";

import { existing, hiddenPlaces, shownPlaces } from "./places.ts";

const PEOPLES_FILES = ["/Users", "/Volumes", "/private/tmp", "/private/var/folders"];
const DEVICES = ["/dev/stdout", "/dev/stderr", "/dev/null", "/dev/tty", "/dev/dtracehelper"];

/** A shell line that runs the script in the variable `STITCHWORK_COMMAND` within the bounds. */
export function seatbeltLine(
  bounds: Bounds,
  files: readonly string[],
  proxyPort: number | undefined,
): string {
  const { level, env, temp, writable, readOnly, reserved, denied } = bounds;
  const isOpen = level === "open";
  const hidden = [
    ...(level === "read" ? [...PEOPLES_FILES, userHome(env)] : []),
    ...(isOpen ? [] : hiddenPlaces(bounds)),
  ];
  return wrapCommandWithSandboxMacOS({
    command: 'eval "$STITCHWORK_COMMAND"',
    needsNetworkRestriction: !isOpen,
    httpProxyPort: proxyPort,
    allowLocalBinding: level === "write",
    allowUnixSockets: [temp, ...writable],
    allowPty: true,
    readConfig: {
      denyOnly: [],
      literalDenyOnly: [...hidden, ...denied],
      literalAllowWithinDeny: isOpen
        ? []
        : [...existing(shownPlaces(bounds)), ...writable, ...files, temp],
    },
    writeConfig: {
      allowOnly: isOpen ? ["/"] : DEVICES,
      literalAllowOnly: [...writable, temp],
      denyWithinAllow: [],
      literalDenyWithinAllow: [...readOnly, ...reserved, ...denied],
    },
    allowGitConfig: isOpen,
    setEnvVars: isOpen ? undefined : { TMPDIR: temp },
  });
}
