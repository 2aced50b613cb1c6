import type { Environment, Sandbox } from "@stitchwork/core";
import { findBinary } from "@stitchwork/core/adapter";

const PROGRAM = { linux: "bwrap", darwin: "sandbox-exec" }[process.platform as string];
const INSTALL = "with your package manager, as in `sudo apt install bubblewrap socat`";

/** Only a sandbox that works is remembered, so that one which has been mended is tried again. */
const trials = new Map<string, Promise<string | undefined>>();

/**
 * Confines commands with bubblewrap on Linux, and with Seatbelt on macOS.
 *
 * @example
 * const gateway = createGateway({ adapters: [codex()], sandboxProvider: systemSandbox() });
 */
export function systemSandbox(): Sandbox {
  return {
    isInstalled: (env) => programIn(env) !== undefined,

    async problem(env, allowDomains) {
      const program = programIn(env);
      if (!PROGRAM) {
        return `There is no sandbox for ${process.platform}. On Windows, work in WSL 2.`;
      }
      if (!program) return `${PROGRAM} is not on PATH. Install it ${INSTALL}.`;
      if (process.platform === "linux" && allowDomains.length > 0 && !findBinary("socat", env)) {
        return `sandbox.allowDomains needs socat. Install it ${INSTALL}.`;
      }
      const trial =
        trials.get(program) ?? import("./trial.ts").then(({ tryOut }) => tryOut(program, env));
      trials.set(program, trial);
      const problem = await trial;
      if (problem) trials.delete(program);
      return problem;
    },

    async prepare(bounds, folder) {
      const { writeLauncher } = await import("./launcher.ts");
      return writeLauncher(programIn(bounds.env) ?? "", bounds, folder);
    },
  };
}

function programIn(env: Environment): string | undefined {
  return PROGRAM && findBinary(PROGRAM, env);
}
