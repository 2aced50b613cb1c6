import { realpathSync } from "node:fs";
import { resolve } from "node:path";

import { StitchworkError } from "@stitchwork/core/base";
import { homeVariable } from "@stitchwork/hub";

import { EXIT } from "../exit.ts";
import { type ClientName, CLIENTS } from "../serve/registrations.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { checkedStart, type ServeFlags } from "./serve.ts";

/** `stitchwork connect`. The registration alone goes to stdout, so that it can be piped. */
export default async function connect(flags: ServeFlags, name: ClientName): Promise<number> {
  const client = CLIENTS[name];
  const start = checkedStart(flags);
  const given = {
    "--config": flags.config && resolve(flags.config),
    "--cwd": flags.cwd !== undefined || client.isDesktopApp ? start : undefined,
    "--tools": flags.tools,
    "--tool-prefix": flags.toolPrefix,
    "--wait": flags.wait ?? client.waitSeconds,
  };
  const options = Object.entries(given).filter(([, value]) => value !== undefined);
  const [forMcp] = options.find(([flag]) => flag !== "--config") ?? [];
  if (client.speaksAcp && forMcp) {
    const message = `${forMcp} is for MCP clients, but ${name} uses Stitchwork as an ACP agent. Leave that flag out.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  const door = client.speaksAcp ? "acp" : "serve";
  // Full paths, because an app that was not started from a shell has another PATH.
  const script = realpathSync(process.argv[1] ?? "");
  const args = [...process.execArgv, script, door, ...options.flat().map(String)];
  const { PATH } = process.env;
  const env = { ...homeVariable(process.env), ...(client.isDesktopApp && { PATH }) };

  stderr.line(client.instruction);
  const hasEnv = Object.keys(env).length > 0;
  stdout.line(client.render({ command: process.execPath, args, ...(hasEnv && { env }) }));
  for (const note of client.notes ?? []) stderr.line(note);
  return EXIT.ok;
}
