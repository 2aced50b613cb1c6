import { Readable, Writable } from "node:stream";

import { ndJsonStream } from "@agentclientprotocol/sdk";

import { type AcpAgentOptions, createAcpAgent, type GatewaySource } from "./agent.ts";

/** Room for all the images of one prompt. A longer line ends the connection. */
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/**
 * Serves the client on stdin and stdout, until that leaves or `signal` aborts.
 *
 * @example
 * await serveStdio(gateway);
 * await gateway.close();
 */
export async function serveStdio(
  gateways: GatewaySource,
  { signal, ...options }: AcpAgentOptions & { readonly signal?: AbortSignal } = {},
): Promise<void> {
  const stream = ndJsonStream(
    Writable.toWeb(process.stdout),
    Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
    { maxMessageBytes: MAX_MESSAGE_BYTES },
  );
  const connection = createAcpAgent(gateways, options).connect(stream);
  signal?.addEventListener("abort", () => connection.close());
  await connection.closed;
}
