import {
  type ActionFacts,
  Tickets,
  type ToolAction,
  type TurnContext,
} from "@stitchwork/core/adapter";

import type { PermissionRequest, QuestionRequest } from "./api.ts";
import { ticketFor } from "./plugin.ts";
import type { Call } from "./server.ts";

const GOING_IN_CIRCLES = "The same call was made three times in a row. Try something else.";

/** Answers what OpenCode asks during one turn. */
export class Requests {
  readonly #call: Call;
  readonly #turn: TurnContext;
  readonly #tickets: Tickets | undefined;
  /** Each settles once its request is granted or found to be denied. */
  readonly #undecided = new Set<Promise<unknown>>();

  constructor(call: Call, turn: TurnContext, tickets: Tickets | undefined) {
    this.#tickets = tickets;
    this.#call = call;
    this.#turn = turn;
  }

  async onPermission(
    request: PermissionRequest,
    action: ToolAction,
    facts: ActionFacts,
  ): Promise<void> {
    const route = `POST /permission/${request.id}/reply`;
    const decision = this.#denialOf(request, action, facts).then(async (denial) => {
      // Never "always", which would hold for every session in the directory.
      if (denial === undefined) await this.#call(route, { reply: "once" });
      return denial;
    });
    this.#undecided.add(decision);
    const message = await decision.finally(() => this.#undecided.delete(decision));
    if (message === undefined) return;
    // A rejection takes the session's other open requests with it, so those are answered first.
    while (this.#undecided.size > 0) await Promise.allSettled(this.#undecided);
    await this.#call(route, { reply: "reject", message });
  }

  async onQuestion({ id, questions }: QuestionRequest): Promise<void> {
    const answers = await this.#turn.askUser(
      questions.map(({ question, options, multiple }) => ({
        question,
        options: options.map(({ label }) => label),
        multiple,
      })),
    );
    // The model is told that an empty answer is none, and goes on.
    await this.#call(`POST /question/${id}/reply`, { answers: answers ?? questions.map(() => []) });
  }

  async #denialOf(
    request: PermissionRequest,
    action: ToolAction,
    facts: ActionFacts,
  ): Promise<string | undefined> {
    // The tool asks again for the action itself, with all its paths.
    if (request.permission === "external_directory") return undefined;
    if (request.permission === "doom_loop") return GOING_IN_CIRCLES;
    const tickets = request.permission === "bash" ? this.#tickets : undefined;
    const answer = await this.#turn.requestPermission(action, {
      ...facts,
      canConfine: tickets !== undefined,
    });
    if (!answer.allowed) return answer.message;
    await tickets?.issue(ticketFor(request), answer.launcher, this.#turn.signal);
    return undefined;
  }
}
