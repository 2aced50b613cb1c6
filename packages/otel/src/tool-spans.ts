import type { Context, Span, Tracer } from "@opentelemetry/api";
import type { ToolEvent } from "@stitchwork/core";

import { clipped, markFailed } from "./attributes.ts";

/** A name that is none may be a command or a path, which is content. */
const TOOL_NAME = /^[\w-]{1,64}$/;

/** The spans of the tool calls below one span. */
export class ToolSpans {
  readonly #tracer: Tracer;
  readonly #parent: Context;
  readonly #withContent: boolean;
  readonly #open = new Map<string, Span>();
  /** A call is sent again if more is learnt of it. */
  readonly #ended = new Set<string>();

  constructor(tracer: Tracer, parent: Context, withContent: boolean) {
    this.#tracer = tracer;
    this.#parent = parent;
    this.#withContent = withContent;
  }

  add({ id, kind, name, title, status, input, output, exitCode, mcpServer }: ToolEvent): void {
    if (this.#ended.has(id)) return;
    const toolName = TOOL_NAME.test(name) ? name : kind;
    const spanName = `execute_tool ${toolName}`;
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": toolName,
      "gen_ai.tool.call.id": id,
      "stitchwork.tool.kind": kind,
      "stitchwork.tool.mcp_server": mcpServer,
      "process.exit.code": exitCode,
      ...(this.#withContent && {
        "gen_ai.tool.call.arguments": clipped(JSON.stringify(input ?? title)),
        "gen_ai.tool.call.result": output && clipped(output),
      }),
    };
    const span =
      this.#open.get(id) ?? this.#tracer.startSpan(spanName, { attributes }, this.#parent);
    this.#open.set(id, span.updateName(spanName).setAttributes(attributes));
    if (status === "running") return;

    if (status === "failed") markFailed(span, { kind: "tool_error" }, false);
    span.end();
    this.#open.delete(id);
    this.#ended.add(id);
  }

  /** Ends the calls that were cut short. */
  close(): void {
    for (const span of this.#open.values()) {
      markFailed(span, { kind: "stopped" }, false);
      span.end();
    }
  }
}
