// `node e2e/versions.ts SET...` runs the shared tests on other versions of the CLIs than the pinned ones.
import { spawnSync } from "node:child_process";
import { join } from "node:path";

/** The tests for the CLIs that one folder of `e2e` installs. */
interface Suite {
  readonly files: readonly string[];
  /** A pattern that a test's name must match. */
  readonly only?: string;
  /** Patterns for the names of tests that cannot pass, each with what the version lacks. */
  readonly lacks?: Readonly<Record<string, string>>;
}

const SHARED = ["agents", "permissions", "installs", "host-tools"];
const LONGER = ["daily", "refusals", "handover", "instructions"];
const OWN = ["claude", "codex", "gemini", "opencode"];

const SUITES: Readonly<Record<string, readonly Suite[]>> = {
  oldest: [
    {
      files: [...SHARED, ...OWN],
      lacks: {
        "gemini .* on (rate-429|overloaded)|a retry notice is a retry":
          "Gemini CLI 0.61 announces no retry.",
        "the text of a broken stream":
          "Gemini CLI 0.61 does not say that it has begun an answer again.",
        "a throttle is seen before the first retry":
          "Codex 0.160 does not log its first retry over the WebSocket.",
      },
    },
  ],
  opencode2: [
    { files: ["opencode", "opencode-ui"] },
    { files: [...SHARED, ...LONGER], only: "^(on opencode|opencode|OpenCode)|on opencode$" },
  ],
  latest: [{ files: [...SHARED, ...OWN, ...LONGER] }],
};

for (const set of process.argv.slice(2)) {
  const suites = SUITES[set];
  if (!suites) {
    throw new Error(`There is no set ${set}. Choose from: ${Object.keys(SUITES).join(", ")}.`);
  }
  for (const suite of suites) run(set, suite);
}

function run(set: string, { files, only = "", lacks = {} }: Suite): void {
  for (const reason of Object.values(lacks)) console.log(`Left out on ${set}: ${reason}`);

  const pattern = `^${Object.keys(lacks)
    .map((name) => `(?!.*(${name}))`)
    .join("")}.*(${only})`;
  const args = [
    "run",
    "--config",
    "e2e/vitest.config.ts",
    "-t",
    pattern,
    ...files.map((name) => `e2e/${name}.test.ts`),
  ];
  const vitest = join(import.meta.dirname, "../node_modules/vitest/vitest.mjs");
  const { status } = spawnSync(process.execPath, [vitest, ...args], {
    env: { ...process.env, E2E_CLIS: set },
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
