import { resolve } from "node:path";

import { StitchworkError } from "../base/errors.ts";
import { imageFrom, readImage } from "../base/images.ts";
import { hasJsonForm } from "../base/lines.ts";
import { MAX_ATTACHMENTS, type Metadata, type TurnInput } from "../model/input.ts";
import type { ImageSource, TurnRequest } from "../model/request.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { turnInputSchema } from "../model/schemas/request.ts";
import { CallContext } from "./call-context.ts";

/** Every event carries it. */
const MAX_METADATA_LENGTH = 4096;

/** A copy as JSON has it, so that every journal gives back the same. */
export function metadataFrom(given: Metadata | undefined): Metadata | undefined {
  if (given === undefined) return undefined;
  const json = hasJsonForm(given) ? JSON.stringify(given) : undefined;
  if (json?.startsWith("{") && json.length <= MAX_METADATA_LENGTH) {
    return JSON.parse(json) as Metadata;
  }
  const message = `metadata: give an object of up to ${MAX_METADATA_LENGTH} characters as JSON.`;
  throw new StitchworkError("INVALID_ARGUMENT", message);
}

/** Checks what a caller says, and reads its images. */
export function turnInputFrom(
  from: CallContext,
  request: Partial<TurnRequest>,
  cwd: string,
): TurnInput {
  function attachmentOf(source: ImageSource): unknown {
    if (source instanceof Uint8Array) return imageFrom(source);
    const { path, data, name } = (
      typeof source === "string" ? { path: source } : (source ?? {})
    ) as Record<string, unknown>;
    if (data instanceof Uint8Array) return imageFrom(data, name as string | undefined);
    if (typeof path !== "string") return source;
    // It would be read with none of the rules that bind the agent.
    if (from.isAgent) {
      throw new StitchworkError(
        "UNAUTHORIZED",
        "An agent cannot attach a file by its path. Give its bytes.",
      );
    }
    return readImage(resolve(cwd, path));
  }

  const given = request?.attachments;
  const isList = Array.isArray(given) && given.length <= MAX_ATTACHMENTS;
  return parseInput(
    turnInputSchema,
    isList ? { ...request, attachments: given.map(attachmentOf) } : request,
  );
}
