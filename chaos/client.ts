import { setTimeout as sleep } from "node:timers/promises";

import { messageOf } from "@stitchwork/core/base";

import type { Door } from "./door.ts";
import { openHttpDoor } from "./http-door.ts";
import { openMcpDoor } from "./mcp-door.ts";
import type { Site } from "./site.ts";

const RETRY_MS = 100;

/** A user of one door, who starts its process again when that dies, and notes every error. */
export class Client {
  readonly name: string;
  readonly errors: string[] = [];
  /** The sessions that it works with now. */
  readonly sessions = new Set<string>();
  restarts = 0;
  readonly #open: () => Promise<Door>;
  readonly #deadline: AbortSignal;
  #door: Promise<Door> | undefined;

  constructor(site: Site, index: number, deadline: AbortSignal) {
    const [kind, open] = index % 2 === 0 ? ["mcp", openMcpDoor] : ["http", openHttpDoor];
    this.name = `${kind}-${index}`;
    this.#open = () => open(site, this.name);
    this.#deadline = deadline;
  }

  /** Makes a call once. It gives undefined if that fails. */
  async try<Result>(call: (door: Door) => Promise<Result>): Promise<Result | undefined> {
    try {
      return await call(await this.#openDoor());
    } catch (error) {
      this.errors.push(messageOf(error));
      return sleep(RETRY_MS, undefined);
    }
  }

  /** Repeats a call until it gives something. Only the run's deadline ends that. */
  async insist<Result>(call: (door: Door) => Promise<Result>): Promise<Result | undefined> {
    let result: Result | undefined;
    while (result === undefined && !this.#deadline.aborted) result = await this.try(call);
    return result;
  }

  async close(): Promise<void> {
    await (await this.#door?.catch(() => undefined))?.close();
  }

  async #openDoor(): Promise<Door> {
    const known = (this.#door ??= this.#open());
    const door = await known.catch(() => undefined);
    if (door?.isOpen) return door;
    if (this.#door === known) {
      this.restarts++;
      this.#door = this.#open();
    }
    return this.#door;
  }
}
