import type { Command } from "commander";

import { choice, commaList, port, positiveNumber } from "../arguments.ts";
import { HELP_HINT, MODES } from "./flags.ts";
import { lazy } from "./lazy.ts";

const CLIENTS = "claude codex gemini opencode cursor kiro claude-desktop vscode zed".split(" ");

function withMcpFlags(command: Command): Command {
  return command
    .option("-C, --cwd <folder>", "work in this folder if the client names none")
    .option(
      "--tools <family>",
      "offer only one family of tools: run or delegate",
      choice(["run", "delegate"]),
    )
    .option("--tool-prefix <prefix>", "start the tools' names with this in place of subagent_")
    .option(
      "--wait <seconds>",
      "if a run takes longer, answer with an id that the client can wait on",
      positiveNumber,
    );
}

/** Adds the commands through which other programs use Stitchwork. */
export function addServerCommands(program: Command): void {
  withMcpFlags(program.command("connect"))
    .description("print the set-up for an MCP client or an editor")
    .argument("<client>", CLIENTS.join(", "), choice(CLIENTS))
    .action(lazy(() => import("../commands/connect.ts")));

  withMcpFlags(program.command("serve"))
    .description("serve MCP on stdin and stdout")
    .showHelpAfterError(`${HELP_HINT} For the HTTP API, use \`stitchwork http\`.`)
    .action(lazy(() => import("../commands/serve.ts")));

  program
    .command("acp")
    .description("act as the agent of Zed or another ACP editor")
    .action(lazy(() => import("../commands/acp.ts")));

  program
    .command("http")
    .description("serve the HTTP API")
    .option("--host <address>", "listen on this address", "127.0.0.1")
    .option("--port <port>", "listen on this port", port, 8787)
    .option("--no-auth", "ask for no token (loopback only)")
    .option("-p, --permissions <mode>", `the default mode: ${MODES.join(", ")}`, choice(MODES))
    .option("--origin <urls>", "let web pages from these origins call the API", commaList)
    .option("--read-only", "refuse every change")
    .action(lazy(() => import("../commands/http.ts")));

  program
    .command("hub", { hidden: true })
    .argument("[roots...]")
    .action(lazy(() => import("../commands/hub.ts")));
}
