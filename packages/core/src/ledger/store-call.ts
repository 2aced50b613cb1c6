import { messageOf, StitchworkError } from "../base/errors.ts";

const STORE_TIMEOUT_MS = 3000;

/** Runs one call of a store. If it fails or hangs, the error is clear and holds no password. */
export async function callStore<Result>(call: () => Result | Promise<Result>): Promise<Result> {
  try {
    const result = call();
    if (!(result instanceof Promise)) return result;
    return await within(STORE_TIMEOUT_MS, result, () => {
      throw new Error(`no answer within ${STORE_TIMEOUT_MS / 1000} s`);
    });
  } catch (error) {
    if (StitchworkError.is(error)) throw error;
    // The cause is left out, because a client's error can hold the arguments of its login.
    const reason = messageOf(error).replaceAll(/:\/\/\S*@/g, "://") || "no connection";
    throw new StitchworkError(
      "LEDGER_UNAVAILABLE",
      `The ledger's store cannot be reached (${reason}), so quota cannot be checked. Check that it is running and that its address is right.`,
      { retryable: true },
    );
  }
}

/** Settles like `work`, or like `late()` if that takes over `ms`. */
export async function within<Result>(
  ms: number,
  work: Promise<Result>,
  late: () => Result,
): Promise<Result> {
  const deadline = Promise.withResolvers<void>();
  // After a stall of this process, let an answer that is already waiting be read first.
  const timer = setTimeout(() => setImmediate(deadline.resolve), ms);
  try {
    return await Promise.race([work, deadline.promise.then(late)]);
  } finally {
    clearTimeout(timer);
  }
}
