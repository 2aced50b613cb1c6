// The command line's grammar. Each command's code is in ./commands, and loads only when it runs.
import { Command, CommanderError } from "commander";

import manifest from "../../../package.json" with { type: "json" };
import {
  choice,
  commaList,
  duration,
  port,
  positiveNumber,
  repeated,
  wholeNumber,
} from "./arguments.ts";
import { EXIT, exitWhenFlushed, reportAsJson, reportError } from "./exit.ts";

/** A file in ./commands. Its default export takes the flags and arguments, and gives the exit code. */
interface CommandModule {
  readonly default: (flags: never, ...args: never[]) => number | Promise<number>;
}

function lazy(load: () => Promise<CommandModule>): (this: Command) => Promise<void> {
  return async function () {
    // These must not pay for zod.
    const isLight =
      ["serve", "statusline", "task"].includes(this.name()) || this.parent?.name() === "task";
    if (!isLight) await import("./quick-start.ts");
    const { default: action } = await load();
    const args = this.processedArgs as never[];
    process.exitCode = await action(this.optsWithGlobals() as never, ...args);
  };
}

const JSON_FLAG = ["--json", "print JSON"] as const;
const MODES = ["deny-all", "approve-reads", "approve-edits", "approve-sandboxed", "approve-all"];

const EFFORTS = ["low", "medium", "high", "max"];
const HELP_HINT = "Add --help to see the usage.";

const program = new Command("stitchwork")
  .description("Give a task to whichever coding agent has quota left.")
  .version(manifest.version)
  .option("--config <file>", "read this config file in place of the project's")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError(HELP_HINT)
  .exitOverride();

function withAgentFlags(command: Command): Command {
  return command
    .option("-a, --agent <id>", "use this agent and no other (default: auto)")
    .option("--prefer <ids>", "try these agents first, as in claude,codex", commaList)
    .option("--exclude <ids>", "never choose these agents", commaList)
    .option("-C, --cwd <folder>", "work in this folder")
    .option("-m, --model <model>", "a model, or one for each agent, as in claude=opus,codex=gpt-5");
}

function withWorkFlags(command: Command): Command {
  return withAgentFlags(command)
    .option("--verify <command>", 'the task is done only when this passes, as in "npm test"')
    .option(
      "--retries <count>",
      "how often to try again after --verify fails (default: 2)",
      wholeNumber,
    )
    .option("--effort <level>", `how hard to think: ${EFFORTS.join(", ")}`, choice(EFFORTS))
    .option("--image <file>", "attach an image; may be repeated", repeated)
    .option("-p, --permissions <mode>", MODES.join(", "), choice(MODES))
    .option("--allow <rule>", 'approve this unasked, as in "npm test *"; may be repeated', repeated)
    .option("--deny <rule>", 'never allow this, as in "git push" or "Read(./secrets/**)"', repeated)
    .option("--add-dir <folder>", "also work in this folder", repeated)
    .option("--timeout <time>", "the most time for one attempt: 90, 10m, 2h or none", duration)
    .option("--skill <name>", "run a skill, with the prompt as its input")
    .option("--schema <file>", "answer with JSON that fits this JSON Schema")
    .option("--wait", "when every agent is spent, wait for the first to return")
    .option("--explain", "show which agent would run and why, and run nothing")
    .option(...JSON_FLAG);
}

function withRunFlags(command: Command): Command {
  return withWorkFlags(command)
    .option("--no-history", "keep nothing of this run, so that it cannot be continued or undone")
    .option("--events", "print each event as a line of JSON");
}

const YES_FLAG = ["-y, --yes", "move on to the next agent without asking"] as const;

withRunFlags(program.command("continue"))
  .description("go on with this folder's latest conversation, in the best other agent")
  .argument("[prompt...]", "what to do next (default: the last request)")
  .option("--from <agent|id>", "take that agent's latest conversation, or that very one")
  .option("--to <agent>", "go on in this agent")
  .option("--list", "list the conversations, and continue none")
  .option("--print", "print the handover, and continue nothing")
  .option("--headless", "continue as a run, and open no UI")
  .option(...YES_FLAG)
  .action(lazy(() => import("./commands/continue.ts")));

withAgentFlags(program.command("chat"))
  .description("open the best agent's own UI, and move on when its plan is spent")
  .argument("[prompt...]", "the first message; what follows -- goes to the agent's CLI")
  .option(...YES_FLAG)
  .action(lazy(() => import("./commands/chat.ts")));

withRunFlags(program.command("run"))
  .description("run one task, and move to another agent if the first runs out")
  .argument("[prompt...]", 'the task; piped input is added to it, and "-" waits for that input')
  .option("-c, --continue", "follow up on this folder's latest conversation")
  .option("-r, --resume <id>", "follow up on that conversation; the start of its id will do")
  .action(lazy(() => import("./commands/run.ts")));

const task = program
  .command("task")
  .description("leave work to be done in worktrees, and review it as branches")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/task-list.ts")));

withWorkFlags(task.command("add"))
  .description("queue a task, and return at once")
  .argument("[prompt...]", "the task; piped input is added to it")
  .option("--file <file>", "add a task for each unchecked item of this Markdown list")
  .option("--no-verify", "run no check, whatever the config says")
  .option("--setup <command>", 'make each worktree ready with this, as in "npm ci"')
  .option("--after <id>", "start from the result of that task")
  .option("--best-of <count>", "give it to this many agents, and rank the results", wholeNumber)
  .action(lazy(() => import("./commands/task-add.ts")));

task
  .command("list")
  .description("list this project's tasks")
  .action(lazy(() => import("./commands/task-list.ts")));

function taskCommand(name: string, description: string): Command {
  return task
    .command(name)
    .description(description)
    .argument("<id>", "a task's id, or the start of it");
}

taskCommand("show", "show how a task went").action(lazy(() => import("./commands/task-show.ts")));

taskCommand("logs", "print a task's conversation")
  .option("-f, --follow", "go on until the task has ended")
  .action(lazy(() => import("./commands/task-logs.ts")));

taskCommand("diff", "show what is on a task's branch").action(
  lazy(() => import("./commands/task-diff.ts")),
);

task
  .command("wait")
  .description("wait for tasks to end")
  .argument("[ids...]", "(default: all of this project's)")
  .option("--timeout <time>", "give up after this long, as in 90, 10m or 2h", duration)
  .action(lazy(() => import("./commands/task-wait.ts")));

taskCommand("apply", "bring a task's change into your files").action(
  lazy(() => import("./commands/task-apply.ts")),
);

taskCommand("reply", "have a task go on with one more request")
  .argument("[prompt...]", "the request; piped input is added to it")
  .action(lazy(() => import("./commands/task-reply.ts")));

taskCommand("retry", "have an agent finish a task on your files as they are now").action(
  lazy(() => import("./commands/task-retry.ts")),
);

taskCommand("cancel", "stop a task, and keep what it has done").action(
  lazy(() => import("./commands/task-cancel.ts")),
);

taskCommand("drop", "stop a task and forget it").action(
  lazy(() => import("./commands/task-drop.ts")),
);

const history = program
  .command("history")
  .description("list this project's conversations")
  .option("-n, --limit <count>", "how many", wholeNumber, 20)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/history.ts")));

history
  .command("delete")
  .description("remove a conversation, and the vendors' records of it")
  .argument("<id>", "its id, or the start of it")
  .action(lazy(() => import("./commands/history-delete.ts")));

program
  .command("show")
  .description("print a conversation")
  .argument("[id]", "its id, or the start of it (default: this folder's latest)")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/show.ts")));

const CHANGES_ARGUMENT = [
  "[id]",
  "a turn or a conversation (default: the project's latest changes)",
] as const;

program
  .command("diff")
  .description("show what a turn changed")
  .argument(...CHANGES_ARGUMENT)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/diff.ts")));

program
  .command("undo")
  .description("put back the files that a turn changed")
  .argument(...CHANGES_ARGUMENT)
  .option("-y, --yes", "do not ask")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/undo.ts")));

const agents = program
  .command("agents")
  .description("list the agents")
  .option("--all", "include the ACP presets that are not installed")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/agents.ts")));

const ALL_FLAG = ["--all", "include stopped hubs and destroyed agents"] as const;
const ID_ARGUMENT = ["<id>", "an agent's id, or the start of it"] as const;

agents
  .command("list")
  .description("list the subagents of every running workspace")
  .option(...ALL_FLAG)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/agents-list.ts")));

agents
  .command("status")
  .description("show one subagent")
  .argument(...ID_ARGUMENT)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/agents-status.ts")));

agents
  .command("attach")
  .description("follow one subagent's events, read-only")
  .argument(...ID_ARGUMENT)
  .option("--history <count>", "start this many events back", wholeNumber, 20)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/agents-attach.ts")));

for (const top of [program.command("top"), agents.command("top").alias("ps")]) {
  top
    .description("watch subagents, their conversations and quota, full screen")
    .option(...ALL_FLAG)
    .action(lazy(() => import("./commands/top.ts")));
}

const quota = program
  .command("quota")
  .description("show how much each agent has left")
  .option("--no-refresh", "show only what the ledger knows, and start no agent")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/quota.ts")));

quota
  .command("clear")
  .description("end the holds on one agent, or on all")
  .argument("[agent]")
  .action(lazy(() => import("./commands/quota-clear.ts")));

program
  .command("usage")
  .description("show where the tokens went")
  .option("--since <time>", "how far back, as in 24h or 30d (default: 7d)", duration)
  .option("--by <what>", "day, agent or model", choice(["day", "agent", "model"]), "day")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/usage.ts")));

program
  .command("statusline")
  .description("print every plan's headroom in one line, for a prompt or a status bar")
  .action(lazy(() => import("./commands/statusline.ts")));

program
  .command("runs")
  .description("list the latest attempts")
  .option("-n, --limit <count>", "how many", wholeNumber, 20)
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/runs.ts")));

program
  .command("skills")
  .description("list the skills")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/skills.ts")));

program
  .command("doctor")
  .description("check each agent's version, login and billing")
  .option("--live", "also send each agent one tiny prompt, which uses quota")
  .option(...JSON_FLAG)
  .action(lazy(() => import("./commands/doctor.ts")));

program
  .command("trust")
  .description("let this project's config, hooks and MCP servers run")
  .argument("[folder]", "the project (default: this one)")
  .option("--revoke", "take the trust back")
  .action(lazy(() => import("./commands/trust.ts")));

program
  .command("lab")
  .description("see and steer every agent from a browser")
  .option("--port <port>", "listen on this port of 127.0.0.1", port, 7777)
  .option("--open", "open the page in your browser")
  .option("--read-only", "refuse every change, and hide the controls")
  .option("--demo", "show stand-in agents, which need no account")
  .action(lazy(() => import("./commands/lab.ts")));

program
  .command("http")
  .description("serve the HTTP API")
  .option("--host <address>", "listen on this address", "127.0.0.1")
  .option("--port <port>", "listen on this port", port, 8787)
  .option("--no-auth", "ask for no token (loopback only)")
  .option("-p, --permissions <mode>", `the default mode: ${MODES.join(", ")}`, choice(MODES))
  .option("--origin <urls>", "let the pages of these origins call the API", commaList)
  .option("--read-only", "refuse every change")
  .action(lazy(() => import("./commands/http.ts")));

program
  .command("demo")
  .description("watch limits and failover, with stand-in agents and no account")
  .option("--pace <ms>", "pause this long at each step", wholeNumber, 0)
  .action(lazy(() => import("./commands/demo.ts")));

const TOOLS_FLAG = [
  "--tools <family>",
  "offer only run or delegate",
  choice(["run", "delegate"]),
] as const;
const WAIT_FLAG = [
  "--wait <seconds>",
  "answer a longer run with a turn id",
  positiveNumber,
] as const;
const CLIENTS = "claude codex gemini opencode cursor kiro claude-desktop vscode zed".split(" ");
const PREFIX_FLAG = [
  "--tool-prefix <prefix>",
  "in place of subagent_ in the tools' names",
] as const;

program
  .command("serve")
  .description("serve MCP on stdin and stdout")
  .showHelpAfterError(`${HELP_HINT} For the HTTP API, use \`stitchwork http\`.`)
  .option("-C, --cwd <folder>", "the workspace, for a client that declares no roots")
  .option(...TOOLS_FLAG)
  .option(...PREFIX_FLAG)
  .option(...WAIT_FLAG)
  .action(lazy(() => import("./commands/serve.ts")));

program
  .command("acp")
  .description("be one agent in Zed or another ACP client, on stdin and stdout")
  .action(lazy(() => import("./commands/acp.ts")));

program
  .command("connect")
  .description("print how to register Stitchwork with an MCP client or an editor")
  .argument("<client>", CLIENTS.join(", "), choice(CLIENTS))
  .option("-C, --cwd <folder>", "the workspace, for a client that declares no roots")
  .option(...TOOLS_FLAG)
  .option(...PREFIX_FLAG)
  .option(...WAIT_FLAG)
  .action(lazy(() => import("./commands/connect.ts")));

program
  .command("hub", { hidden: true })
  .argument("[roots...]")
  .action(lazy(() => import("./commands/hub.ts")));

// Set last, because each command takes the hint that its parent has when it is added.
program.showHelpAfterError(
  `${HELP_HINT} A task is \`stitchwork run "..."\`, and the MCP server is \`stitchwork serve\`.`,
);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) process.exitCode = reportError(error);
  else if (error.exitCode !== 0) {
    reportAsJson({ code: "INVALID_ARGUMENT", message: error.message.replace(/^error: /, "") });
    process.exitCode = EXIT.usage;
  }
}
await exitWhenFlushed();
