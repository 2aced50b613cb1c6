import { statSync } from "node:fs";
import { resolve } from "node:path";

import { grantTrust, revokeTrust } from "@stitchwork/config";
import { StitchworkError } from "@stitchwork/core";

import { EXIT } from "../exit.ts";
import { stdout } from "../terminal/output.ts";
import { oneLine } from "../terminal/text.ts";

/** `stitchwork trust [folder]` */
export default function trust(flags: { revoke?: boolean }, folder = "."): number {
  const source = { cwd: resolve(folder), env: process.env };
  if (flags.revoke) {
    stdout.line(`${oneLine(revokeTrust(source).project)} is no longer trusted.`);
    return EXIT.ok;
  }
  if (!statSync(source.cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new StitchworkError("INVALID_ARGUMENT", `${source.cwd} is not a folder. Check the path.`);
  }

  const { project, file } = grantTrust(source);
  stdout.line(`${stdout.paint("green", "✓")} Trusted ${oneLine(project)}`);
  stdout.line("  Agents may now run its hooks and MCP servers.");
  if (file) stdout.line(`  All of ${oneLine(file)} applies, until it changes.`);
  stdout.line(stdout.paint("dim", "  To undo this: stitchwork trust --revoke"));
  return EXIT.ok;
}
