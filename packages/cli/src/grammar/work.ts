import type { Command } from "commander";

import { withAgentFlags, withExamples, withWorkFlags } from "./flags.ts";
import { lazy } from "./lazy.ts";

const YES_FLAG = ["-y, --yes", "at a limit, move to the next agent without asking"] as const;

function withRunFlags(command: Command): Command {
  return withWorkFlags(command, "approve-reads")
    .option("--events", "print each event as a line of JSON")
    .option("--no-history", "keep no record, so the run cannot be continued or undone");
}

/** Adds `run`, `continue` and `chat`. */
export function addWorkCommands(program: Command): void {
  const run = program
    .command("run")
    .summary("give a prompt to an agent that has quota left")
    .description("Give a prompt to an agent. If it runs out of quota, the next one finishes.")
    .argument("[prompt...]", 'what to do; piped input is added, and "-" waits for that input')
    .option("-c, --continue", "follow up on this folder's latest conversation")
    .option("-r, --resume <id>", "follow up on the conversation whose id starts like this")
    .action(lazy(() => import("../commands/run.ts")));
  withExamples(withRunFlags(run), [
    'run "Explain this project"',
    'run -p approve-sandboxed --verify "npm test" "Fix the failing test"',
    'run -c "Why did it fail?"',
  ]);

  const takeOver = program
    .command("continue")
    .summary("move this folder's latest conversation to another agent")
    .description(
      "Move this folder's latest conversation to another agent, and open that agent's own UI. " +
        "The flags for permissions, the work and output need --headless.",
    )
    .argument("[prompt...]", "what to do next (default: go on with your last request)")
    .option("--from <agent|id>", "take that agent's latest conversation, or the one with that id")
    .option("--to <agent>", "continue in this agent")
    .option("--list", "only list this folder's conversations")
    .option("--print", "only print what the next agent would be told")
    .option("--headless", "continue as `stitchwork run` would, with no UI")
    .option(...YES_FLAG)
    .action(lazy(() => import("../commands/continue.ts")));
  withExamples(withRunFlags(takeOver), ["continue", "continue --from claude --to codex"]);

  const chat = program
    .command("chat")
    .summary("open an agent's own UI, and move on at its limit")
    .description("Open the best agent's own UI, and offer the next agent when its plan runs out.")
    .argument("[prompt...]", "the first message; what follows -- goes to the agent's CLI")
    .option(...YES_FLAG)
    .action(lazy(() => import("../commands/chat.ts")));
  withExamples(withAgentFlags(chat), ["chat", "chat --agent claude -- --permission-mode plan"]);
}
