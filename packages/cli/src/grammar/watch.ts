import type { Command } from "commander";

import { choice, duration, port, wholeNumber } from "../arguments.ts";
import { JSON_FLAG } from "./flags.ts";
import { lazy } from "./lazy.ts";

const ALL_FLAG = ["--all", "include subagents that have ended, or whose hub has stopped"] as const;
const ID_ARGUMENT = ["<id>", "a subagent's id, or the start of it"] as const;

/** Adds the commands that show quota, usage and agents at work. */
export function addWatchCommands(program: Command): void {
  const quota = program
    .command("quota")
    .description("show how much each agent has left")
    .option("--no-refresh", "show only what is already known, and start no agent")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/quota.ts")));

  quota
    .command("clear")
    .description("let an agent that met a limit be tried again now")
    .argument("[agent]", "the agent (default: all of them)")
    .action(lazy(() => import("../commands/quota-clear.ts")));

  program
    .command("usage")
    .description("show where the tokens went")
    .option("--since <time>", "look back this far, as in 24h or 30d (default: 7d)", duration)
    .option("--by <what>", "group by day, agent or model", choice(["day", "agent", "model"]), "day")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/usage.ts")));

  program
    .command("runs")
    .description("list the latest attempts and their tokens")
    .option("-n, --limit <count>", "list at most this many", wholeNumber, 20)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/runs.ts")));

  program
    .command("statusline")
    .description("print what each plan has left, for a status bar")
    .action(lazy(() => import("../commands/statusline.ts")));

  program
    .command("lab")
    .description("see and steer every agent from a browser")
    .option("--port <port>", "listen on this port of 127.0.0.1", port, 7777)
    .option("--open", "open the page in your browser")
    .option("--read-only", "refuse every change, and hide the controls")
    .option("--demo", "show stand-in agents, which need no account")
    .action(lazy(() => import("../commands/lab.ts")));

  addTop(program.command("top"));
  addAgents(program.command("agents"));
}

function addTop(top: Command): void {
  top
    .description("watch subagents and quota, full screen")
    .option(...ALL_FLAG)
    .action(lazy(() => import("../commands/top.ts")));
}

function addAgents(agents: Command): void {
  agents
    .description("list the agents, or inspect a subagent")
    .option("--all", "include the ACP presets that are not installed")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/agents.ts")));

  agents
    .command("list")
    .description("list the live subagents of every project")
    .option(...ALL_FLAG)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/agents-list.ts")));

  agents
    .command("status")
    .description("show one subagent")
    .argument(...ID_ARGUMENT)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/agents-status.ts")));

  agents
    .command("attach")
    .description("print one subagent's events as they happen")
    .argument(...ID_ARGUMENT)
    .option("--history <count>", "start this many events back", wholeNumber, 20)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/agents-attach.ts")));

  addTop(agents.command("top").alias("ps"));
}
