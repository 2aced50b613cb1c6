import type { Failure } from "@stitchwork/core";
import { isolationSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { stopIfAbandoned } from "../cancellation.ts";
import { type ErrorRecord, failureError, ToolError } from "../contract/errors.ts";
import { withProgress } from "../progress.ts";
import { answer, fields, type Tool, tool } from "../tool.ts";

const DAY_SECONDS = 86_400;
const TOO_LATE = "The deadline passed. Try again with a later one and a new idempotencyKey.";

export const structuredTools: Record<string, Tool> = {
  run_structured: tool({
    description:
      "Run one task on a fresh subagent, and get JSON that fits outputSchema. What needs permission is denied.",
    input: z.object({
      agent: fields.agent,
      content: fields.content,
      idempotencyKey: fields.idempotencyKey,
      outputSchema: z.union([z.looseObject({}), z.boolean()]).describe("A JSON Schema"),
      deadlineMs: z
        .int()
        .min(1)
        .max(DAY_SECONDS * 1000),
      cwd: fields.cwd,
      isolation: isolationSchema.optional(),
    }),
    async call({ content: prompt, outputSchema: schema, deadlineMs, ...rest }, call) {
      const { gateway, request } = call;
      const deadline = performance.now() + deadlineMs;
      // The deadline is no part of the request, because a retry may give another.
      const turn = await gateway.start({ ...rest, prompt, schema, timeoutSeconds: DAY_SECONDS });
      const timeoutMs = Math.max(0, deadline - performance.now());
      const timer = setTimeout(() => void turn.cancel(TOO_LATE), timeoutMs);
      const stopTimer = (): void => clearTimeout(timer);
      turn.result.then(stopTimer, stopTimer);

      const bounds = { timeoutMs, signal: request.signal };
      const { completedAt } = await withProgress(call, turn.id, () =>
        turn.changed(Infinity, bounds),
      );
      await stopIfAbandoned(call, turn);
      if (completedAt === undefined) throw new ToolError(timeout());
      const { failure, data, output } = await turn.result;
      if (failure) throw new ToolError(errorFor(failure, output));
      return answer({ operationId: turn.id, result: data });
    },
  }),
};

function errorFor(failure: Failure, output: string): ErrorRecord {
  if (failure.message === TOO_LATE) return timeout();
  const isEmpty = failure.kind === "invalid_output" && output.trim() === "";
  return { ...failureError(failure), ...(isEmpty && { code: "STRUCTURED_OUTPUT_EMPTY" }) };
}

function timeout(): ErrorRecord {
  return failureError({ kind: "timeout", message: TOO_LATE });
}
