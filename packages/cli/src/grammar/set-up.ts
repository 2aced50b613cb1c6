import type { Command } from "commander";

import { wholeNumber } from "../arguments.ts";
import { JSON_FLAG } from "./flags.ts";
import { lazy } from "./lazy.ts";

/** Adds `doctor`, `trust`, `skills` and `demo`. */
export function addSetUpCommands(program: Command): void {
  program
    .command("doctor")
    .description("check each agent's version, login and billing")
    .option("--live", "also send each agent one tiny prompt, which uses quota")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/doctor.ts")));

  program
    .command("trust")
    .description("let this project's config, hooks and MCP servers run")
    .argument("[folder]", "the project (default: this one)")
    .option("--revoke", "stop trusting it")
    .action(lazy(() => import("../commands/trust.ts")));

  program
    .command("skills")
    .description("list the saved prompts that `run --skill` can use")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/skills.ts")));

  program
    .command("demo")
    .description("see how it works, with no agent or account")
    .option("--pace <ms>", "pause this long at each step", wholeNumber, 0)
    .action(lazy(() => import("../commands/demo.ts")));
}
