// Over ACP, Gemini tells neither a command's exit code nor what is on its to-do list. Its chat file does.
import { type AgentEvent, planStep, type ToolEvent } from "@stitchwork/core/adapter";

import type { RecordedCall } from "./chats.ts";

/** The output may hold the same words, so only Gemini's own closing lines count. */
const EXIT_CODE =
  /^Exit Code: (\d+)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n?)*(?:<\/untrusted_context>)?\s*$(?!\n)/m;

interface Todo {
  readonly description: string;
  readonly status: string;
}

/** Whether the chat file may have more to say about a call. */
export function hasLateFacts(event: ToolEvent): boolean {
  return (
    event.status === "completed" &&
    (event.name === "run_shell_command" || event.name === "write_todos")
  );
}

export function lateFacts(call: ToolEvent, recorded: RecordedCall | undefined): AgentEvent[] {
  if (call.name === "write_todos") {
    const { todos } = (recorded?.args ?? {}) as { todos?: Todo[] };
    return todos
      ? [
          {
            type: "plan",
            steps: todos.flatMap(({ description, status }) => planStep(description, status)),
          },
        ]
      : [];
  }
  const [, code] =
    EXIT_CODE.exec(recorded?.result?.[0]?.functionResponse?.response?.output ?? "") ?? [];
  return code === undefined ? [] : [{ ...call, exitCode: Number(code) }];
}
