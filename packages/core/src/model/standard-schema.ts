import type { JsonSchema } from "./input.ts";

/** The part of a [Standard Schema](https://standardschema.dev) that Stitchwork calls. */
export interface StandardSchema<Data = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation<Data> | Promise<Validation<Data>>;
    readonly jsonSchema?: {
      readonly input: (options: { readonly target: "draft-2020-12" }) => JsonSchema;
    };
  };
}

type Validation<Data> =
  | { readonly value: Data; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
      }[];
    };
