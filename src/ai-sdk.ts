export * from "@stitchwork/ai-sdk";
