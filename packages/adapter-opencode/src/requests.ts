import {
  type ActionFacts,
  messageOf,
  type Tickets,
  type ToolAction,
  type TurnContext,
} from "@stitchwork/core/adapter";

import { HttpError } from "./server.ts";
import { commonName } from "./tools.ts";

const GOING_IN_CIRCLES = "The same call was made three times in a row. Try something else.";

/** OpenCode's request for a permission. */
export interface Request {
  readonly permission: string;
  readonly ticket: string;
  /** Never "always", which would hold for every session in the directory. */
  reply(decision: "once" | "reject", message?: string): Promise<unknown>;
}

/** Answers the requests of one turn. */
export class Requests {
  readonly #turn: TurnContext;
  readonly #tickets: Tickets | undefined;
  /** Each settles once its request is granted or found to be denied. */
  readonly #undecided = new Set<Promise<unknown>>();

  constructor(turn: TurnContext, tickets: Tickets | undefined) {
    this.#tickets = tickets;
    this.#turn = turn;
  }

  async answer(request: Request, action: ToolAction, facts: ActionFacts): Promise<void> {
    const decision = this.#denialOf(request, action, facts).then(async (denial) => {
      if (denial === undefined) await request.reply("once");
      return denial;
    });
    this.#undecided.add(decision);
    const message = await decision.finally(() => this.#undecided.delete(decision));
    if (message === undefined) return;
    // A rejection takes the session's other open requests with it, so those are answered first.
    while (this.#undecided.size > 0) await Promise.allSettled(this.#undecided);
    await request.reply("reject", message);
  }

  async #denialOf(
    { permission, ticket }: Request,
    action: ToolAction,
    facts: ActionFacts,
  ): Promise<string | undefined> {
    // The tool asks again for the action itself, with all its paths.
    if (permission === "external_directory") return undefined;
    if (permission === "doom_loop") return GOING_IN_CIRCLES;
    const tickets = commonName(permission) === "bash" ? this.#tickets : undefined;
    const answer = await this.#turn.requestPermission(action, {
      ...facts,
      canConfine: tickets !== undefined,
    });
    if (!answer.allowed) return answer.message;
    await tickets?.issue(ticket, answer.launcher, this.#turn.signal);
    return undefined;
  }
}

/** Lets a call to the server run beside a turn. */
export function detach(work: Promise<unknown>, turn: TurnContext): void {
  work.catch((error: unknown) => {
    // A request is gone once the turn is aborted, or another request is rejected.
    if (error instanceof HttpError && error.status === 404) return;
    turn.emit({ type: "diagnostic", text: `${messageOf(error)}\n` });
  });
}
