import type { MiddlewareHandler } from "hono";

const MOST_KEPT = 200;

/** Answers a repeat of a POST with the first answer, if both have one `Idempotency-Key`. A client whose answer was cut can then try again. */
export function answerRepeats(): MiddlewareHandler {
  const answers = new Map<string, Promise<Response | undefined>>();
  return async (c, next) => {
    const id = c.req.header("idempotency-key");
    if (!id || c.req.method !== "POST") return next();
    const key = `${c.req.path} ${id}`;
    const earlier = await answers.get(key);
    if (earlier) return earlier.clone();

    // A refusal has changed nothing, and a stream cannot be given twice.
    const isKept = (): boolean =>
      c.res.ok && Boolean(c.res.headers.get("content-type")?.includes("json"));
    const answer = next().then(() => (isKept() ? c.res.clone() : undefined));
    answers.set(
      key,
      answer.catch(() => undefined),
    );
    if (answers.size > MOST_KEPT) answers.delete(answers.keys().next().value ?? "");
    await answer;
  };
}
