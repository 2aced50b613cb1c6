import type { Attachment } from "@stitchwork/core";
import { imageTypeOf } from "@stitchwork/core/base";
import { attachmentSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { refusal } from "./errors.ts";
import { IMAGE_TYPES, MAX_IMAGE_BYTES, MAX_IMAGES } from "./image-limits.ts";

const imageSchema = z.object({
  name: attachmentSchema.shape.name,
  mimeType: z.enum(IMAGE_TYPES),
  dataUrl: z.string(),
});

export const imagesSchema = z
  .array(imageSchema)
  .max(MAX_IMAGES, `send at most ${MAX_IMAGES} images in one message`)
  .optional();

/** Checks each image's size and signature, and gives it in the gateway's form. */
export function toAttachments(images: z.infer<typeof imagesSchema>): Attachment[] | undefined {
  return images?.map(({ name, mimeType, dataUrl }, index) => {
    const label = name ?? `Image ${index + 1}`;
    const start = `data:${mimeType};base64,`;
    if (!dataUrl.startsWith(start)) {
      throw refusal(400, `${label}: dataUrl must start with ${start}`);
    }

    const bytes = Buffer.from(dataUrl.slice(start.length), "base64");
    if (bytes.length > MAX_IMAGE_BYTES) throw refusal(413, `${label} is over 6 MB. Scale it down.`);
    if (imageTypeOf(bytes) !== mimeType) {
      throw refusal(
        400,
        `${label} does not hold ${mimeType} data. Give the type that it really has.`,
      );
    }
    return { name, mediaType: mimeType, data: bytes.toString("base64") };
  });
}
