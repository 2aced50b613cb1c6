import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["@stitchwork/source"] } },
  test: {
    include: ["e2e/*.test.ts"],
    // The real CLIs are heavy, and a starved one looks like a hung one.
    maxWorkers: process.env.E2E_CLIS ? 1 : 2,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // The vendors' programs have races of their own. The report names each test that needed this.
    retry: process.env.CI ? 1 : 0,
  },
});
