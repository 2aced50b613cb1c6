export * from "@stitchwork/otel";
