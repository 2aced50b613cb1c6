// The connection between a hub and a client: lines of JSON, of which the first two are a handshake.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { basename } from "node:path";

import type { Environment } from "@stitchwork/core";
import { messageOf, splitLines, StitchworkError } from "@stitchwork/core/base";

/** A client's first line. Only `version` has to mean the same in every release. */
export interface Hello {
  readonly version: string;
  readonly door: "mcp" | "http" | "run" | "tasks";
  readonly options: object;
  readonly caller: string;
  readonly env: Environment;
  /** The folder whose config applies. */
  readonly cwd: string;
  readonly roots: readonly string[];
  readonly configFile?: string;
  readonly demo?: boolean;
  /** Set when a subagent started the client, which then gets that subagent's view and config. */
  readonly token?: string;
}

/** What a hub tells a client that it has admitted. */
export interface Welcome {
  /** What was skipped in the config. */
  readonly notices: readonly string[];
  readonly url?: string;
}

/** An error as it crosses a link. */
export type Refusal = Pick<StitchworkError, "code" | "message" | "retryable">;

/** Anything thrown, as plain data. */
export function refusalOf(error: unknown): Refusal {
  const { code, retryable }: Omit<Refusal, "message"> = StitchworkError.is(error)
    ? error
    : { code: "HUB_START_FAILED", retryable: false };
  return { code, message: messageOf(error), retryable };
}

/** The error that the other end threw. */
export function errorFrom({ code, message, retryable }: Refusal): StitchworkError {
  return new StitchworkError(code, message, { retryable });
}

/** One end of a connection. Lines that arrive before there is a reader wait for it. */
export class Link {
  /** Resolves once either end has closed it. */
  readonly closed: Promise<void>;
  readonly #socket: Socket;
  readonly #unread: string[] = [];
  #reader: ((line: string) => void) | undefined;

  constructor(socket: Socket, maxLineLength?: number) {
    this.#socket = socket;
    this.closed = new Promise((resolve) => socket.on("close", () => resolve()));
    const take = splitLines(
      (line) => (this.#reader ? this.#reader(line) : this.#unread.push(line)),
      maxLineLength,
    );
    // "close" follows every error.
    socket.on("error", () => {});
    socket.setEncoding("utf8").on("data", (text: string) => {
      try {
        take(text);
      } catch {
        socket.destroy();
      }
    });
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  /** Passes on every line from here on. */
  read(reader: (line: string) => void): void {
    this.#reader = reader;
    for (const line of this.#unread.splice(0)) reader(line);
  }

  /** The next line, parsed, or undefined if the link closes first. */
  async next<Message>(): Promise<Message | undefined> {
    const arrival = Promise.withResolvers<string>();
    if (this.#unread.length === 0) {
      this.#reader = (line) => {
        this.#reader = undefined;
        arrival.resolve(line);
      };
    }
    const line = this.#unread.shift() ?? (await Promise.race([arrival.promise, this.closed]));
    return line === undefined ? undefined : (JSON.parse(line) as Message);
  }

  send(message: object): void {
    this.#socket.write(`${JSON.stringify(message)}\n`);
  }

  /** Closes it, once what was sent is out. */
  close(): void {
    this.#socket.destroySoon();
  }
}

/** A hub's address, from inside its folder, which only this user can enter. */
export function socketName(folder: string): string {
  return process.platform === "win32" ? `\\\\.\\pipe\\stitchwork-${basename(folder)}` : "hub.sock";
}

/** Connects to the hub in a folder, or gives undefined if none listens there. */
export async function dial(folder: string): Promise<Link | undefined> {
  try {
    const socket = connectFrom(folder);
    await once(socket, "connect");
    // A result holds its answer twice, so it can be longer than any request.
    return new Link(socket, Infinity);
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN"].includes(code)) return undefined;
    throw error;
  }
}

/** A socket's path may have only 104 bytes, fewer than a deep home folder takes. */
function connectFrom(folder: string): Socket {
  const before = currentFolder();
  process.chdir(folder);
  try {
    return connect(socketName(folder));
  } finally {
    if (before && existsSync(before)) process.chdir(before);
  }
}

/** Undefined once it has been deleted, which must not look like a missing hub. */
function currentFolder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}
