// What several commands have in common.
import type { Command } from "commander";

import { choice, commaList, duration, repeated, wholeNumber } from "../arguments.ts";

export const HELP_HINT = "Add --help to see the usage.";
export const JSON_FLAG = ["--json", "print JSON"] as const;
export const MODES = [
  "deny-all",
  "approve-reads",
  "approve-edits",
  "approve-sandboxed",
  "approve-all",
];

const EFFORTS = ["low", "medium", "high", "max"];

/** The flags that choose an agent and its model. */
export function withAgentFlags(command: Command): Command {
  return command
    .option("-C, --cwd <folder>", "work in this folder")
    .optionsGroup("Choosing an agent:")
    .option("-a, --agent <id>", "use this agent and no other (default: auto)")
    .option("--prefer <ids>", "try these agents first, as in claude,codex", commaList)
    .option("--exclude <ids>", "never choose these agents", commaList)
    .option(
      "-m, --model <model>",
      "use this model, or one for each agent, as in claude=opus,codex=gpt-5",
    );
}

/** The flags that a run and a task share. */
export function withWorkFlags(command: Command, defaultMode: string): Command {
  return withAgentFlags(command)
    .option("--wait", "if every agent is out of quota, wait for the first to return")
    .option("--explain", "show which agent would be chosen and why, and run nothing")
    .optionsGroup("What the agent may do:")
    .option(
      "-p, --permissions <mode>",
      `${MODES.join(", ")} (default: ${defaultMode})`,
      choice(MODES),
    )
    .option("--allow <rule>", 'approve this unasked, as in "npm test *" (repeatable)', repeated)
    .option(
      "--deny <rule>",
      'never allow this, as in "git push" or "Read(./secrets/**)" (repeatable)',
      repeated,
    )
    .option("--add-dir <folder>", "also work in this folder (repeatable)", repeated)
    .optionsGroup("The work:")
    .option("--verify <command>", 'finish only when this command passes, as in "npm test"')
    .option(
      "--retries <count>",
      "try again this many times if --verify fails (default: 2)",
      wholeNumber,
    )
    .option("--effort <level>", `how hard to think: ${EFFORTS.join(", ")}`, choice(EFFORTS))
    .option("--image <file>", "attach an image (repeatable)", repeated)
    .option("--skill <name>", "run a skill, with the prompt as its input")
    .option("--timeout <time>", "stop an attempt after this long: 90, 10m, 2h or none", duration)
    .optionsGroup("Output:")
    .option("--schema <file>", "answer with JSON that fits this JSON Schema")
    .option(...JSON_FLAG);
}

/** Adds examples to the end of a command's help. */
export function withExamples(command: Command, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  stitchwork ${example}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}
