// What `lab` and `http` share: they open a door, say where it is, and keep it until a signal.
import { once } from "node:events";
import { resolve } from "node:path";

import type { PermissionMode } from "@stitchwork/core";
import { attachHttpDoor } from "@stitchwork/hub";
import type { HttpDoorOptions, HttpServer } from "@stitchwork/hub/http-door";

import { catchInterruption, EXIT } from "../exit.ts";
import { type CommonFlags, configFor } from "../open-gateway.ts";
import { httpKey } from "./key.ts";

/** The flags of `stitchwork lab` and `stitchwork http`. */
export interface WebFlags extends CommonFlags {
  readonly host: string;
  readonly port: number;
  readonly auth?: boolean;
  readonly origin?: string[];
  readonly readOnly?: boolean;
  readonly permissions?: PermissionMode;
  readonly demo?: boolean;
}

/** `ended` rejects if the door is lost for good. */
type Door = HttpServer & { readonly ended?: Promise<void> };

/** Serves until the user stops it, and gives the exit code. */
export async function serveUntilStopped(
  flags: WebFlags,
  announce: (link: URL) => void | Promise<void>,
): Promise<number> {
  const stopped = once(catchInterruption().signal, "abort");
  const config = configFor(flags);

  const options: HttpDoorOptions = {
    host: flags.host,
    port: flags.port,
    cwd: config.cwd,
    key: flags.auth === false ? undefined : httpKey(config.home),
    origins: flags.origin,
    readOnly: flags.readOnly,
    permissions: flags.permissions,
    demo: config.values.demo,
  };
  const door: Door = flags.demo
    ? await (await import("./demo-lab.ts")).openDemoLab(config, options)
    : await attachHttpDoor({ options, configFile: flags.config && resolve(flags.config) });
  try {
    const link = new URL(door.url);
    // If the hub is lost, the next one must listen where the open pages will look.
    options.port = Number(link.port || 80);
    await announce(link);
    await Promise.race([stopped, door.ended ?? stopped]);
  } finally {
    await door.close();
  }
  return EXIT.ok;
}
