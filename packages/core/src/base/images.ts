import { existsSync, readFileSync, statSync } from "node:fs";
import { basename } from "node:path";

import { StitchworkError } from "./errors.ts";

/** What fits into an attachment as base64. */
const MAX_BYTES = 15_000_000;
/** How each type's first bytes read in hexadecimal. */
const SIGNATURES = {
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/webp": /^52494646.{8}57454250/,
  "image/gif": /^474946383[79]61/,
};

interface Image {
  mediaType: string;
  data: string;
  name?: string;
}

/** The type of image that these bytes hold, whatever their file is called. */
export function imageTypeOf(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("hex");
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
}

/** Bytes as an attachment. */
export function imageFrom(bytes: Uint8Array, name?: string): Image {
  const mediaType = imageTypeOf(bytes);
  if (!mediaType) {
    throw refusal(
      name,
      "it is not a PNG, JPEG, WebP or GIF image. Convert it, or name it in the prompt",
    );
  }
  if (bytes.length > MAX_BYTES) throw refusal(name, "it is over 15 MB. Scale it down");
  return { mediaType, data: Buffer.from(bytes).toString("base64"), ...(name && { name }) };
}

/** A file as an attachment. */
export function readImage(path: string): Image {
  const stats = existsSync(path) ? statSync(path) : undefined;
  if (!stats?.isFile()) throw refusal(path, "there is no such file. Check the path");
  if (stats.size > MAX_BYTES) throw refusal(path, "it is over 15 MB. Scale it down");
  return imageFrom(readFileSync(path), basename(path));
}

function refusal(name: string | undefined, why: string): StitchworkError {
  return new StitchworkError(
    "INVALID_ARGUMENT",
    `${name ?? "The data"} cannot be attached: ${why}.`,
  );
}
