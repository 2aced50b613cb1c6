// The command. Its flags and help are in ./grammar. Each command's code is in ./commands, and loads only when it runs.
import { Command, CommanderError } from "commander";

import manifest from "../../../package.json" with { type: "json" };
import { EXIT, exitWhenFlushed, reportAsJson, reportError } from "./exit.ts";
import { HELP_HINT } from "./grammar/flags.ts";
import { addHistoryCommands } from "./grammar/history.ts";
import { addServerCommands } from "./grammar/servers.ts";
import { addSetUpCommands } from "./grammar/set-up.ts";
import { addTaskCommands } from "./grammar/tasks.ts";
import { addWatchCommands } from "./grammar/watch.ts";
import { addWorkCommands } from "./grammar/work.ts";

const program = new Command("stitchwork")
  .description("Give a task to whichever coding agent has quota left.")
  .version(manifest.version, "-V, --version", "print the version")
  .helpOption("-h, --help", "print this help")
  .option("--config <file>", "read this config file in place of the project's")
  .configureHelp({ showGlobalOptions: true, subcommandTerm: nameWithArguments })
  .showHelpAfterError(HELP_HINT)
  .addHelpText("after", "\nNew here? Try `stitchwork demo`, then `stitchwork doctor`.")
  .exitOverride();

program.commandsGroup("Daily work:");
addWorkCommands(program);
addTaskCommands(program);

program.commandsGroup("Review and undo:");
addHistoryCommands(program);

program.commandsGroup("Quota and activity:");
addWatchCommands(program);

program.commandsGroup("Set-up:");
addSetUpCommands(program);
program.helpCommand("help [command]", "print a command's flags");

program.commandsGroup("For other programs:");
addServerCommands(program);

// Set last, because each command takes the hint that its parent has when it is added.
program.showHelpAfterError(
  `${HELP_HINT} To give a prompt, use \`stitchwork run "..."\`. The MCP server is \`stitchwork serve\`.`,
);

// A command that ends in order calls exit, so this one was waiting for what can no longer happen.
process.once("beforeExit", () => (process.exitCode = EXIT.failed));
void program.parseAsync().catch(report).then(exitWhenFlushed);

function report(error: unknown): void {
  if (!(error instanceof CommanderError)) process.exitCode = reportError(error);
  else if (error.exitCode !== 0) {
    reportAsJson({ code: "INVALID_ARGUMENT", message: error.message.replace(/^error: /, "") });
    process.exitCode = EXIT.usage;
  }
}

/** Leaves out "[options]", which nearly every command would have, so that a row fits 80 columns. */
function nameWithArguments(command: Command): string {
  const names = command.registeredArguments.map((argument) => {
    const name = argument.name() + (argument.variadic ? "..." : "");
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [[command.name(), ...command.aliases()].join("|"), ...names].join(" ");
}
