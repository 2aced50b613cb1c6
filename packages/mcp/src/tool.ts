import type {
  CallToolResult,
  InputRequiredResult,
  ServerContext,
  ToolAnnotations,
} from "@modelcontextprotocol/server";
import type { Gateway } from "@stitchwork/core";
import * as z from "zod";

import type { Records } from "./contract/records.ts";
import type { McpOptions } from "./options.ts";
import type { Person } from "./person.ts";

/** The longest that a delegation tool waits. */
export const MAX_WAIT_MS = 30_000;

/** One call of a tool. */
export interface Call {
  readonly gateway: Gateway;
  readonly options: McpOptions;
  readonly records: Records;
  readonly person: Person;
  /** The client's own vendor, if it is an agent: work that it hands on should go elsewhere. */
  readonly ownVendor: () => string[] | undefined;
  /** The names of the tools that this client has. */
  readonly toolNames: readonly string[];
  readonly request: ServerContext["mcpReq"];
}

/** What a tool gives back. */
export type Answer = CallToolResult | InputRequiredResult;

/** A tool. They are defined once, and serve every connection. */
export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  readonly description: string;
  readonly input: Input;
  readonly output?: z.ZodObject;
  readonly annotations?: ToolAnnotations;
  call(input: z.output<Input>, call: Call): Answer | Promise<Answer>;
}

/** Gives `call` the type of `input`. */
export function tool<Input extends z.ZodObject>(definition: Tool<Input>): Tool {
  return definition;
}

/** A payload as structured content, and as text for clients that read only that. */
export function answer(
  payload: Record<string, unknown>,
  text: string = JSON.stringify(payload),
): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent: payload };
}

export const READ_ONLY: ToolAnnotations = { readOnlyHint: true };

/** The inputs that several tools share. */
export const fields = {
  id: z.string().max(64),
  agent: z.string().min(1).max(128).trim().describe('An agent\'s id, or "auto"'),
  cwd: z.string().min(1).max(4096).optional().describe("A folder inside the workspace"),
  content: z.string().min(1).max(1_000_000).describe("A self-contained task"),
  idempotencyKey: z.string().min(1).max(256).describe("New for each task; the same to retry"),
  cursor: z.string().max(128).regex(/^\d*$/).optional(),
  limit: z.int().min(1).max(1000).default(100),
  waitMs: z.int().min(0).max(MAX_WAIT_MS).default(0),
};
