import { resolve } from "node:path";

import { type Config, gatewayOptions, readConfig } from "@stitchwork/config";
import { createGateway, type Gateway, type Journal } from "@stitchwork/core";

import { stderr } from "./terminal/output.ts";

/** The flags that every command gets. */
export interface CommonFlags {
  readonly config?: string;
  readonly cwd?: string;
  readonly json?: boolean;
}

/** The config that the flags select. It tells the user what was skipped. */
export function configFor({
  config,
  cwd,
  demo,
}: CommonFlags & { readonly demo?: boolean }): Config {
  // As a shell completes it: from the folder where the command was typed, whatever --cwd says.
  const configFile = config && resolve(config);
  const result = readConfig({ cwd, configFile, demo });
  for (const notice of result.notices) stderr.warn(notice);
  return result;
}

/** Lends a gateway to a command that runs once, and so needs no spare agents. */
export async function withGateway<Result>(
  config: Config,
  use: (gateway: Gateway) => Promise<Result>,
  journal?: Journal,
): Promise<Result> {
  const gateway = createGateway(gatewayOptions(config, { warm: { spares: false }, journal }));
  try {
    return await use(gateway);
  } finally {
    await gateway.close();
  }
}
