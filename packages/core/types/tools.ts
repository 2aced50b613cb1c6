// Compiled, and never run. A tool's arguments are typed, and the AI SDK's tools fit as they are.
import { dynamicTool, jsonSchema, tool, type ToolSet } from "ai";
import * as z from "zod";

import type { Gateway, HostTools } from "../src/index.ts";

declare const gateway: Gateway;
declare const toolSet: ToolSet;

const { data } = await gateway.run({
  prompt: "Go",
  schema: z.object({ done: z.boolean() }),
  tools: {
    inline: {
      inputSchema: z.object({ id: z.string() }),
      needsApproval: ({ id }) => id.startsWith("A"),
      // @ts-expect-error The schema has no such field.
      execute: ({ id, other }, { signal }) => [id satisfies string, other, signal.aborted],
    },
    wrapped: {
      inputSchema: jsonSchema<{ count: number }>({}),
      execute: ({ count }) => count.toFixed(),
    },
    plain: { inputSchema: { type: "object" }, execute: (input) => input },
    made: tool({
      inputSchema: z.object({ id: z.string() }),
      needsApproval: ({ id }) => id === "",
      execute: ({ id }) => id,
    }),
    dynamic: dynamicTool({ inputSchema: jsonSchema({}), execute: () => "" }),
  },
});
export const done: boolean | undefined = data?.done;
export const loose: HostTools = toolSet;
await gateway.sessions.create({ tools: toolSet });
await gateway.run<string>({
  prompt: "Go",
  tools: { made: tool({ inputSchema: z.object({ id: z.string() }), execute: ({ id }) => id }) },
});
