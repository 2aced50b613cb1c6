// What both generations do alike to set up a session.
import { agentError, type ConversationOptions, type McpServer } from "@stitchwork/core/adapter";

import { type Call, HttpError } from "./server.ts";

/** Without a title, OpenCode has a model write one, and reports those tokens nowhere. */
export const TITLE = "Stitchwork";

interface Agent {
  readonly name: string;
  readonly mode: string;
  readonly hidden?: boolean;
}

/** The agent that OpenCode would choose: the first that is defined. Its own list is in another order. */
export function defaultAgent<Listed extends Agent>(
  agents: readonly Listed[],
  defined: readonly string[],
): Listed | undefined {
  const primaries = agents.filter(({ mode, hidden }) => mode !== "subagent" && !hidden);
  return (
    defined.map((wanted) => primaries.find(({ name }) => name === wanted)).find(Boolean) ??
    primaries[0]
  );
}

export function sessionPath(id: string): string {
  return `/session/${encodeURIComponent(id)}`;
}

export async function findSession<Found>(call: Call, id: string): Promise<Found> {
  try {
    return await call<Found>(`GET ${sessionPath(id)}`);
  } catch (error) {
    if (!(error instanceof HttpError && [400, 404].includes(error.status))) throw error;
    const message = "OpenCode no longer has this conversation. Start a new session.";
    throw agentError({ kind: "conversation_lost", message });
  }
}

export function mcpConfigOf(server: McpServer): object {
  return "url" in server
    ? { type: "remote", url: server.url, headers: server.headers, oauth: false }
    : { type: "local", command: [server.command, ...(server.args ?? [])], environment: server.env };
}

/** A model's name holds slashes too. */
export function splitModel(model: string): [provider: string, name: string] {
  const [provider = "", ...name] = model.split("/");
  return [provider, name.join("/")];
}

/** What the caller adds to OpenCode's system prompt. */
export function addedPrompt({ systemPrompt }: ConversationOptions): string | undefined {
  return typeof systemPrompt === "string" ? systemPrompt : systemPrompt?.append;
}
