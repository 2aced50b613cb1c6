import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { type AddressInfo, createServer, type ListenOptions, type Socket } from "node:net";
import { basename, dirname } from "node:path";

import type { Bounds } from "@stitchwork/core";

const MAX_SOCKET_PATH_BYTES = 107;

/** A command's only way out. */
export interface Proxy {
  /** Set if it listens on a port. */
  readonly port: number | undefined;
  close(): void;
}

/** An HTTP proxy that leads to the allowed domains alone. It is loaded when a command first uses it. */
export async function openProxy(
  address: ListenOptions,
  bounds: Bounds,
  onRefusal: (host: string) => void,
): Promise<Proxy> {
  const sockets = new Set<Socket>();
  let handler: Promise<(socket: Socket) => void> | undefined;
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    (handler ??= handlerFor(bounds, onRefusal))
      .then((handle) => handle(socket))
      .catch(() => socket.destroy());
  });
  const { path } = address;
  // Linux reaches the folder of a longer path by its descriptor.
  const isLong = path !== undefined && Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES;
  const folder = isLong ? openSync(dirname(path), "r") : undefined;
  const short = isLong ? { path: `/proc/self/fd/${folder}/${basename(path)}` } : address;
  server.once("close", () => folder !== undefined && closeSync(folder));
  await once(server.listen(short).unref(), "listening");
  return {
    port: (server.address() as Partial<AddressInfo>).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function handlerFor(
  { allowDomains, env }: Bounds,
  onRefusal: (host: string) => void,
): Promise<(socket: Socket) => void> {
  const [
    { createHttpProxyServer },
    { matchesDomainPatternWithPort },
    { createResolvedAddressGuard },
    { resolveParentProxy },
  ] = await Promise.all([
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/http-proxy.js"),
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/domain-pattern.js"),
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js"),
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js"),
  ]);
  // An allowed name must not lead to an address of this machine.
  const guard = createResolvedAddressGuard({ allowedDomains: allowDomains });
  const variable = (name: string): string => env[name] ?? env[name.toLowerCase()] ?? "";
  const server = createHttpProxyServer({
    filter(port, host) {
      const isAllowed =
        /^[\w.-]+$/.test(host) &&
        allowDomains.some((domain) => matchesDomainPatternWithPort(host, port, domain));
      if (!isAllowed) onRefusal(host.replaceAll(/[^\w.:-]/g, "?").slice(0, 253));
      return isAllowed;
    },
    lookupFor: (port) => guard.lookupFor(port),
    parentProxy: resolveParentProxy({
      http: variable("HTTP_PROXY"),
      https: variable("HTTPS_PROXY") || variable("HTTP_PROXY"),
      noProxy: variable("NO_PROXY"),
    }),
  });
  return (socket) => {
    server.emit("connection", socket);
    socket.resume();
  };
}
