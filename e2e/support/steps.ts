// Short ways to say what the model does next.
import type { Reply, Script } from "./model-server.ts";

export const shell = (command: string): Reply => ({ type: "shell", command });

/** Calls the tool of echo-mcp.ts. */
export const echo = (server: string): Reply => ({ type: "mcp", server, tool: "echo", args: {} });

/** Repeats the word that `testAdapter` says first, if the model can still see it. */
export const recall: Script = ({ raw }) => ({
  type: "text",
  text: raw.match(/aardvark/g)?.join() ?? "Nothing",
});

/** The smallest PNG. */
export const PIXEL: Buffer = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
