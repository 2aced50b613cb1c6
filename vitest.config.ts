import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["@stitchwork/source"] } },
  test: {
    include: ["{src,packages,examples,test}/**/*.test.ts"],
    setupFiles: ["scripts/seed-properties.ts"],
    testTimeout: 30_000,
    // The default leaves one core idle, which is half of a small machine.
    maxWorkers: "100%",
    // A busy machine can upset a test that runs processes. The report names each that needed this.
    retry: process.env.CI ? 1 : 0,
  },
});
