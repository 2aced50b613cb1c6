// The client side of `serve`. The roots decide which hub a client belongs to, so the relay greets
// the client and asks for them itself. Everything else goes to the hub.
import { randomUUID } from "node:crypto";

import { type Refusal, refusalOf } from "@stitchwork/hub";
import type { McpOptions } from "@stitchwork/mcp";
import { greeting, HANDSHAKE_VERSIONS } from "@stitchwork/mcp/greeting";

import { HubConnection, type Listener } from "./hub-connection.ts";
import {
  declaredCapabilities,
  ERROR_CODES,
  type Id,
  isRequest,
  type Message,
  refusalTo,
} from "./messages.ts";
import { configFolder, foldersOf, invalid } from "./roots.ts";

const ROOTS_PATIENCE_MS = 10_000;
const ROOTS_REQUEST = { method: "roots/list" };

/** What the command line decides. */
export interface RelayOptions {
  /** The workspace of a client that declares no roots. */
  readonly start: string;
  readonly configFile: string | undefined;
  readonly mcp: McpOptions;
}

/** Stands between one MCP client and the hub of its workspace. */
export class Relay {
  readonly #options: RelayOptions;
  readonly #listener: Listener;
  readonly #caller = `mcp-${randomUUID().slice(0, 8)}`;
  /** The newest is in use. The others are for earlier roots, and finish their calls. */
  readonly #channels: HubConnection[] = [];
  #initialize: Message | undefined;
  #roots: readonly string[] | undefined;
  #workspace: readonly string[] | undefined;
  /** Why no tool may be called. */
  #problem: Refusal | undefined;
  /** The open `roots/list` request, and the messages that wait for its answer. */
  #asking: { id: string; timer: NodeJS.Timeout; held: Message[] } | undefined;

  constructor(options: RelayOptions, listener: Listener) {
    this.#options = options;
    this.#listener = listener;
  }

  fromClient(message: Message): void {
    const { id, method } = message;
    if (method === undefined && String(id).startsWith(this.#caller)) return this.#onRoots(message);
    if (method === "initialize") return this.#greet(message);
    if (method === "ping" && this.#initialize) return this.#listener.toClient({ id, result: {} });
    if (method === "notifications/roots/list_changed") return this.#askForRoots();
    if (method === "notifications/initialized") return this.#settleIn();
    if (this.#asking) return void this.#asking.held.push(message);
    if (isRequest(message)) return this.#forward(message);
    for (const channel of this.#channels) channel.tell(message);
  }

  #greet(request: Message): void {
    const asked = request.params?.protocolVersion ?? "";
    const protocolVersion = HANDSHAKE_VERSIONS.includes(asked) ? asked : HANDSHAKE_VERSIONS[0];
    this.#initialize = request;
    // A client may have probed for a newer revision first.
    for (const channel of this.#channels.splice(0)) channel.retire();
    const result = { protocolVersion, ...greeting(this.#options.mcp) };
    this.#listener.toClient({ id: request.id, result });
  }

  /** Attaches before the first call, so that a connected client keeps the hub alive. */
  #settleIn(): void {
    if (this.#initialize?.params?.capabilities?.roots) this.#askForRoots();
    else this.#channel();
  }

  #forward(request: Message & { id: Id }): void {
    const { id, method, params } = request;
    const declared = declaredCapabilities(request);
    const hasRoots = (declared ?? this.#initialize?.params?.capabilities)?.roots !== undefined;
    const isCall = method === "tools/call";

    if (hasRoots && !this.#roots && isCall && declared) {
      if (!params?.inputResponses?.roots) {
        const result = { resultType: "input_required", inputRequests: { roots: ROOTS_REQUEST } };
        return this.#listener.toClient({ id, result });
      }
      this.#takeRoots(params.inputResponses.roots);
    } else if (hasRoots && !this.#roots && !this.#problem && !declared) {
      this.#askForRoots();
      return this.fromClient(request);
    }
    // The lists are still served, or the client would drop the server and hide the reason.
    if (isCall && this.#problem) this.#listener.toClient(refusalTo(request, this.#problem));
    else this.#channel().call(request);
  }

  #askForRoots(): void {
    clearTimeout(this.#asking?.timer);
    const id = `${this.#caller}-${randomUUID()}`;
    const timer = setTimeout(() => {
      this.#problem = refusalOf(
        invalid("The client did not list its workspace roots. Restart it."),
      );
      this.#release();
    }, ROOTS_PATIENCE_MS);
    this.#asking = { id, timer, held: this.#asking?.held ?? [] };
    this.#listener.toClient({ id, ...ROOTS_REQUEST });
  }

  /** An answer counts even when it is late, unless a newer one is on its way. */
  #onRoots({ id, result, error }: Message): void {
    if (this.#asking && this.#asking.id !== id) return;
    if (error?.code === ERROR_CODES.noMethod) this.#moveTo([this.#options.start]);
    else this.#takeRoots(result);
    this.#release();
  }

  #release(): void {
    const { timer, held = [] } = this.#asking ?? {};
    clearTimeout(timer);
    this.#asking = undefined;
    for (const message of held) this.fromClient(message);
  }

  #takeRoots(answer: Message["result"]): void {
    try {
      this.#moveTo(foldersOf(answer));
    } catch (error) {
      this.#roots = undefined;
      this.#problem = refusalOf(error);
      this.#listener.warn(this.#problem.message);
    }
  }

  #moveTo(roots: readonly string[]): void {
    // Adding a folder must not cost a client its subagents.
    if (!this.#workspace?.some((root) => roots.includes(root))) this.#workspace = roots;
    this.#roots = roots;
    this.#problem = undefined;
    this.#channel();
  }

  /** The channel for the present roots. */
  #channel(): HubConnection {
    const { start, configFile, mcp } = this.#options;
    const roots = this.#roots ?? [start];
    const current = this.#channels.at(-1);
    if (current?.request.roots.join("\0") === roots.join("\0")) return current;

    const cwd = configFolder(start, roots);
    const where = { cwd, roots, workspace: this.#workspace, configFile };
    const request = { door: "mcp", caller: this.#caller, options: mcp, ...where } as const;
    const channel = new HubConnection(request, this.#initialize, this.#listener);
    current?.retire();
    this.#channels.push(channel);
    return channel;
  }
}
