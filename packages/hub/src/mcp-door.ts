import {
  INVALID_REQUEST,
  isJSONRPCRequest,
  type JSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Gateway } from "@stitchwork/core";
import { createMcpServer, type McpOptions } from "@stitchwork/mcp";

import type { ClientConfig } from "./client-config.ts";
import type { Link } from "./link.ts";

export { DelegationEndpoint } from "@stitchwork/mcp";

/** Serves MCP over a link, until that closes. */
export function openMcpDoor(
  gateway: Gateway,
  link: Link,
  options: McpOptions,
  config?: ClientConfig,
): void {
  const receive = (message: JSONRPCMessage): void => {
    config?.refresh();
    const id = "method" in message && "id" in message ? message.id : undefined;
    if (id === undefined || isJSONRPCRequest(message)) return transport.onmessage?.(message);
    // The SDK would drop it without a word, and its caller would wait for ever.
    const error = { code: INVALID_REQUEST, message: "This is no valid MCP request." };
    link.send({ jsonrpc: "2.0", id, error });
  };
  // The SDK's own transport takes quadratic time over a long line, and stops at 10 MB.
  const transport: Transport = {
    async start() {
      link.read((line) => receive(JSON.parse(line) as JSONRPCMessage));
      void link.closed.then(() => transport.onclose?.());
    },
    send: async (message) => link.send(message),
    close: async () => link.close(),
  };
  serveStdio(() => createMcpServer(gateway, options), { transport });
}
