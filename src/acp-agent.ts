export * from "@stitchwork/acp-agent";
