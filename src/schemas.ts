export * from "@stitchwork/core/schemas";
