import type * as z from "zod";

import { StitchworkError } from "../../base/errors.ts";

/** Parses a caller's input, or throws `INVALID_ARGUMENT` naming the field at fault. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  throw invalidInput(parsed.error);
}

/** The `INVALID_ARGUMENT` error for input that does not fit its schema. */
export function invalidInput({ issues }: Pick<z.ZodError, "issues">): StitchworkError {
  const problems = issues.map(({ path, message }) =>
    path.length === 0 ? message : `${path.join(".")}: ${message}`,
  );
  return new StitchworkError("INVALID_ARGUMENT", problems.join("; "));
}
