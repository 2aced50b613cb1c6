import type { ConversationOptions } from "../adapter/adapter.ts";
import type { ToolAction } from "../model/action.ts";

/** Whether a session's `allowedTools` name an action. `mcp__docs` names all the tools of that server. */
export function isAllowedTool(
  { name, mcpServer }: ToolAction,
  { allowedTools, mcpServers }: ConversationOptions,
): boolean {
  if (!allowedTools) return true;
  // Where a tool's name does not say whose it is, a list cannot name the servers that the caller gave.
  if (!name.startsWith("mcp__") && mcpServers.some((server) => server.name === mcpServer)) {
    return true;
  }
  const asked = `${name}__`.toLowerCase();
  return allowedTools.some((tool) =>
    asked.startsWith(`${tool.replace(/__\*$/, "")}__`.toLowerCase()),
  );
}
