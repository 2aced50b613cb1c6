import type * as z from "zod";

import type { TurnContext } from "../adapter/adapter.ts";
import { askedActionSchema, askedQuestionsSchema, emittedEventSchema } from "../adapter/vet.ts";
import { invalidInput } from "../model/schemas/parse.ts";
import { actionFactsSchema } from "./vet.ts";

/** The context that an adapter gets. What does not fit its schema becomes a warning. */
export function vettedContext(agent: string, inner: TurnContext): TurnContext {
  const problems = new Set<string>();

  function vet<Value>(what: string, schema: z.ZodType<Value>, given: unknown): Value | undefined {
    const { data, error } = schema.safeParse(given);
    if (!error) return data;
    const message = `The ${agent} adapter sent ${what} that was ignored (${invalidInput(error).message}).`;
    if (!problems.has(message)) inner.emit({ type: "warning", message });
    problems.add(message);
    return undefined;
  }

  return {
    signal: inner.signal,
    emit(given) {
      const event = vet("an event", emittedEventSchema, given);
      if (event) inner.emit(event);
    },
    async requestPermission(given, givenFacts = {}) {
      const action = vet("a request", askedActionSchema, given);
      const facts = vet("a request", actionFactsSchema, givenFacts);
      if (!action || !facts) return { allowed: false, message: "The request could not be read." };
      return inner.requestPermission(action, facts);
    },
    async askUser(given) {
      const questions = vet("a question", askedQuestionsSchema, given);
      return questions && inner.askUser(questions);
    },
  };
}
