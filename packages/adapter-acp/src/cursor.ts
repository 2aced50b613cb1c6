import type { TurnContext } from "@stitchwork/core/adapter";

import type { AcpOptions } from "./acp.ts";

interface AskQuestion {
  readonly questions: readonly {
    readonly id: string;
    readonly prompt: string;
    readonly options: readonly { readonly id: string; readonly label: string }[];
    readonly allowMultiple?: boolean;
  }[];
}

interface CreatePlan {
  readonly name?: string;
  readonly plan: string;
}

/** Cursor's CLI. Its installer also links it as `agent`, a name that other programs use too. */
export const CURSOR: AcpOptions = {
  id: "cursor",
  name: "Cursor",
  command: "cursor-agent",
  args: ["acp"],
  help: { login: "cursor-agent login" },
  projectConfig: [
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".cursor/cli.json",
    // It also runs the hooks that are meant for Claude Code.
    ".claude/settings.json",
    ".claude/settings.local.json",
  ],
  // It either cannot edit or edits without asking, so edits cannot be kept inside the project.
  permissions: ["deny-all", "approve-reads", "approve-all"],
  habits: {
    mode: ({ permissions }) => (permissions === "approve-all" ? "agent" : "ask"),
    // Cursor waits for ever on any request of its own that gets no result.
    onRequest: (method, params, turn) =>
      method.startsWith("cursor/")
        ? decide(method, params, turn).then((outcome) => ({ outcome }))
        : undefined,
  },
};

async function decide(method: string, params: unknown, turn?: TurnContext): Promise<object> {
  if (!turn) return { outcome: "cancelled" };
  let outcome: object = { outcome: "accepted" };
  if (method === "cursor/ask_question") outcome = await ask(params as AskQuestion, turn);
  else if (method === "cursor/create_plan") outcome = await review(params as CreatePlan, turn);
  else turn.emit({ type: "raw", event: { method, params } });
  return turn.signal.aborted ? { outcome: "cancelled" } : outcome;
}

async function ask({ questions }: AskQuestion, turn: TurnContext): Promise<object> {
  const choices = await turn.askUser(
    questions.map(({ prompt, options, allowMultiple }) => ({
      question: prompt,
      options: options.map(({ label }) => label),
      multiple: allowMultiple,
    })),
  );
  if (!choices) return { outcome: "skipped" };
  const answers = questions.map(({ id, options }, index) => {
    const chosen = options.filter(({ label }) => choices[index]?.includes(label));
    return { questionId: id, selectedOptionIds: chosen.map((option) => option.id) };
  });
  return { outcome: "answered", answers };
}

async function review(plan: CreatePlan, turn: TurnContext): Promise<object> {
  // Accepting a plan starts the work on it, so it takes more than leave to read.
  const answer = await turn.requestPermission({
    kind: "other",
    name: "create_plan",
    title: `Carry out the plan: ${plan.name ?? "untitled"}`,
    input: plan,
  });
  return answer.allowed ? { outcome: "accepted" } : { outcome: "rejected", reason: answer.message };
}
