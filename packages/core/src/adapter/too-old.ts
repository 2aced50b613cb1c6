import { StitchworkError } from "../base/errors.ts";

/** Whether `requireVersion` threw this. */
export function isTooOld(error: unknown): boolean {
  return StitchworkError.is(error) && error.details?.minimum !== undefined;
}
