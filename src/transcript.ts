export * from "@stitchwork/core/transcript";
