import type { ToolCall } from "./tools.ts";

const CALL_LAG_MS = 2000;

/** The tool calls of one turn, by id. */
export class Calls {
  readonly #known = new Map<string, ToolCall>();
  readonly #awaited = new Map<string, () => void>();

  get(id: string | undefined): ToolCall | undefined {
    return this.#known.get(id ?? "");
  }

  set(id: string, call: ToolCall): void {
    this.#known.set(id, call);
    this.#awaited.get(id)?.();
  }

  /** Resolves once a call's arguments are known. Its permission request may come first. */
  async arrival(id: string | undefined): Promise<void> {
    if (id === undefined || this.#known.has(id)) return;
    const arrival = Promise.withResolvers<void>();
    this.#awaited.set(id, arrival.resolve);
    const giveUp = setTimeout(arrival.resolve, CALL_LAG_MS);
    await arrival.promise;
    clearTimeout(giveUp);
  }
}
