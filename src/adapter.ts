export * from "@stitchwork/core/adapter";
