import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { hostname, networkInterfaces } from "node:os";

import { getRequestListener } from "@hono/node-server";
import { type Gateway, StitchworkError } from "@stitchwork/core";
import { createHttpApp, type HttpOptions } from "@stitchwork/server";
import type { TaskQueue } from "@stitchwork/tasks";

import type { ClientConfig } from "./client-config.ts";
import { playDemo } from "./demo-scenes.ts";

const EVERY_ADDRESS = ["0.0.0.0", "::"];

/** Plain JSON, since it travels from the command to the hub. */
export interface HttpDoorOptions extends Pick<HttpOptions, "origins" | "readOnly" | "permissions"> {
  readonly host: string;
  port: number;
  readonly cwd: string;
  /** What the token is derived from. With none, no token is asked for. */
  readonly key?: string;
  /** True when the agents are stand-ins, which are then given something to do. */
  readonly demo?: boolean;
}

/** A listening server. */
export interface HttpServer {
  /** The page's address, with the token if there is one. */
  readonly url: string;
  readonly close: () => Promise<void>;
}

/** What is served beside the gateway. */
interface Served {
  readonly tasks?: TaskQueue;
  readonly config?: ClientConfig;
  /** Where work is done, if not in the folder that the command was started in. */
  readonly cwd?: string;
}

/** Serves a gateway over HTTP. */
export async function openHttpDoor(
  gateway: Gateway,
  options: HttpDoorOptions,
  { tasks, config, cwd = options.cwd }: Served,
): Promise<HttpServer> {
  const { host, port, key, demo, ...appOptions } = options;
  const server = createServer();
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    const message =
      error.code === "EADDRINUSE"
        ? `Port ${port} is in use. Stop what is using it, or choose another with --port.`
        : `Cannot listen on ${host}, port ${port} (${error.code}). Choose another address or port.`;
    throw new StitchworkError("HUB_UNAVAILABLE", message, { cause: error });
  });
  let endDemo: (() => Promise<void>) | undefined;
  const close = async (): Promise<void> => {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
    await endDemo?.();
  };

  try {
    const bound = (server.address() as AddressInfo).port;
    // The same after a restart, so that an open page recovers; and of no use at any other server,
    // so that a read-only link stays read-only.
    const identity = JSON.stringify([host, bound, options.cwd, !!options.readOnly, !!demo]);
    const token = !!key && createHmac("sha256", key).update(identity).digest("base64url");
    const notices = (): string[] => (config ? [...config.problems, ...config.current.notices] : []);
    const app = createHttpApp(gateway, {
      ...appOptions,
      cwd,
      tasks,
      notices,
      token,
      hosts: namesOf(host),
    });
    const listener = getRequestListener(app.fetch);
    server.on("request", (request, response) => {
      config?.refresh();
      void listener(request, response);
    });
    if (!options.readOnly) await tasks?.resume();
    if (demo) endDemo = await playDemo(gateway);

    const name = EVERY_ADDRESS.includes(host) ? "localhost" : inUrl(host);
    return { url: `http://${name}:${bound}/${token ? `?token=${token}` : ""}`, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The names by which a server on this address is reached. */
function namesOf(host: string): string[] {
  if (!EVERY_ADDRESS.includes(host)) return [inUrl(host)];
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses);
  return [host, hostname(), ...own.map(({ address }) => address)].map(inUrl);
}

function inUrl(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}
