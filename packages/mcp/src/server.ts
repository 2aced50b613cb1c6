import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { type Gateway, StitchworkError } from "@stitchwork/core";

import { errorOf, ToolError } from "./contract/errors.ts";
import { Records } from "./contract/records.ts";
import { greeting, HANDSHAKE_VERSIONS, prefixOf, prefixProblem } from "./greeting.ts";
import type { McpOptions } from "./options.ts";
import { Person } from "./person.ts";
import { offerSkills } from "./prompts.ts";
import { answer, type Call, type Tool } from "./tool.ts";
import { runTools } from "./tools/runs.ts";
import { structuredTools } from "./tools/structured.ts";
import { subagentTools } from "./tools/subagents.ts";
import { taskTools } from "./tools/tasks.ts";
import { turnTools } from "./tools/turns.ts";

const NEEDED_BY_RUNS = ["wait_message", "respond_permission", "cancel"];
/** Each open call may hold a queued run, with its prompt. */
const MAX_OPEN_CALLS = 256;

/** An MCP server for one connection, with a gateway's runs, subagents and skills. */
export function createMcpServer(gateway: Gateway, options: McpOptions = {}): McpServer {
  const problem = prefixProblem(options);
  if (problem) throw new StitchworkError("INVALID_ARGUMENT", problem);
  const { serverInfo, ...about } = greeting(options);
  const supportedProtocolVersions = [...HANDSHAKE_VERSIONS];
  const server = new McpServer(serverInfo, { ...about, supportedProtocolVersions });

  const tools = chooseTools(options);
  const connection = {
    gateway,
    options,
    records: new Records(gateway, options),
    person: new Person(gateway, server.server, options),
    toolNames: [...tools.keys()],
  };
  let openCalls = 0;
  for (const [name, tool] of tools) {
    const { description, input: inputSchema, output: outputSchema, annotations } = tool;
    const listing = { description, inputSchema, outputSchema, annotations };
    server.registerTool(name, listing, async (input, { mcpReq: request }) => {
      try {
        if (++openCalls > MAX_OPEN_CALLS) throw tooManyCalls();
        return await tool.call(input, {
          ...connection,
          request,
          ownVendor: () => vendorOfClient(server, request),
        });
      } catch (error) {
        return failed(error, tool);
      } finally {
        openCalls--;
      }
    });
  }
  offerSkills(server.server, gateway);
  return server;
}

function chooseTools(options: McpOptions): Map<string, Tool> {
  const delegation = Object.entries({ ...subagentTools, ...turnTools, ...structuredTools })
    .filter(([name]) => options.tools !== "run" || NEEDED_BY_RUNS.includes(name))
    .map(([name, tool]) => [prefixOf(options) + name, tool] as const);
  return new Map([
    ...(options.tools === "delegate"
      ? []
      : Object.entries({ ...runTools, ...(options.tasks && taskTools(options.tasks)) })),
    ...delegation,
  ]);
}

/** A client's name starts with its vendor's, as in `claude-code` and `codex-mcp-client`. */
function vendorOfClient(
  { server }: McpServer,
  { envelope }: Call["request"],
): string[] | undefined {
  const declared = (envelope as Record<string, { name?: unknown } | undefined> | undefined)?.[
    "io.modelcontextprotocol/clientInfo"
  ];
  const name = declared?.name ?? server.getClientVersion()?.name;
  return typeof name === "string"
    ? /^[a-z\d]{1,64}/.exec(name.toLowerCase())?.slice(0, 1)
    : undefined;
}

function tooManyCalls(): ToolError {
  const message = `${MAX_OPEN_CALLS} calls are already open. Wait for one, or cancel some.`;
  return new ToolError({ code: "TOO_MANY_CALLS", message, retryable: true });
}

function failed(error: unknown, { output }: Tool): CallToolResult {
  const { content, structuredContent } = answer({ error: errorOf(error) });
  // Some clients hold even an error's structured content to the output schema.
  return { isError: true, content, ...(!output && { structuredContent }) };
}
