import type { Readable, Writable } from "node:stream";

import { parseJsonObject, splitLines } from "@stitchwork/core/base";

import { stderr } from "../terminal/output.ts";
import { ERROR_CODES, type Id, isRequest, type Message } from "./messages.ts";
import { Relay, type RelayOptions } from "./relay.ts";

/** Under the link's own limit, so that no message can cost a client its hub. */
const MAX_MESSAGE_LENGTH = 100 * 1024 * 1024;
/** Far above a schema's own limit, and far below what overflows the stack when it is passed on. */
const MAX_DEPTH = 256;
const TOO_DEEP = `A message may be ${MAX_DEPTH} levels deep. Flatten it.`;

/** Serves one client. It resolves once the input has ended and every call has its response. */
export function relayStdio(
  input: Readable,
  output: Writable,
  options: RelayOptions,
): Promise<void> {
  const done = Promise.withResolvers<void>();
  const calls = new Set<Id>();
  const questions = new Set<Id>();

  const windDown = (): void => {
    if (!input.readableEnded) return;
    const error = { code: ERROR_CODES.noMethod, message: "The client has closed its output." };
    for (const id of questions) fromClient({ jsonrpc: "2.0", id, error });
    if (calls.size === 0) done.resolve();
  };
  const toClient = (message: Message, line?: string): void => {
    output.write(`${line ?? JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    if (isRequest(message)) questions.add(message.id);
    else if (message.method === undefined) calls.delete(message.id ?? "");
    else questions.delete(message.params?.requestId ?? "");
    windDown();
  };
  const fromClient = (message: Message): void => {
    if (isRequest(message)) calls.add(message.id);
    else if (message.method === undefined) questions.delete(message.id ?? "");
    else calls.delete(message.params?.requestId ?? "");
    relay.fromClient(message);
  };
  const refuse = (code: number, message: string, id: Message["id"] = null): void =>
    toClient({ id, error: { code, message } });
  const relay = new Relay(options, { toClient, warn: (text) => stderr.warn(text) });

  const take = splitLines((line) => {
    if (line.trim() === "") return;
    const message = parseJsonObject(line) as Message | undefined;
    if (!message) refuse(ERROR_CODES.parse, "Send one JSON object on each line.");
    else if (!isWellFormed(message)) {
      refuse(ERROR_CODES.invalid, "This is no JSON-RPC 2.0 message.", idOf(message));
    } else if (isDeeperThan(MAX_DEPTH, message)) refuse(ERROR_CODES.invalid, TOO_DEEP, message.id);
    else fromClient(message);
  }, MAX_MESSAGE_LENGTH);
  input.setEncoding("utf8").on("data", (text: string) => {
    try {
      take(text);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      refuse(ERROR_CODES.invalid, "A message may have 100 MiB. Put the text in a file instead.");
    }
  });
  input.on("end", () => {
    take("\n");
    windDown();
  });
  output.on("error", () => done.resolve());
  return done.promise;
}

/** Enough to match it with its response. The hub checks the rest. */
function isWellFormed(message: Message): boolean {
  return message.jsonrpc === "2.0" && (message.id === undefined || idOf(message) !== null);
}

function idOf({ id }: Message): Id | null {
  return typeof id === "string" || Number.isInteger(id) ? (id as Id) : null;
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isDeeperThan(levels - 1, member));
}
