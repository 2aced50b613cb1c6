// What the driver and the stand-in agents agree on. The agents load it, so it imports nothing.

/** In every prompt and answer, so that a search finds any that was stored. */
export const PROMPT_MARK = "confidential-task";
export const OUTPUT_TOKENS = 7;

/** What an agent does with a task. */
export type Twist = "plain" | "slow" | "large" | "garbage" | "limit" | "child" | "write";

/** A task's number is also the count of input tokens that its agent reports. */
export interface Task {
  readonly number: number;
  readonly twist: Twist;
}

/** A line of the agents' own log. */
export interface AgentNote {
  readonly step: "refused" | "began" | "finished";
  readonly task: number;
  readonly agent: string;
  readonly pid: number;
  readonly at: number;
  /** The client whose environment the agent has. */
  readonly client: string;
}

export function promptFor({ number, twist }: Task): string {
  return `${PROMPT_MARK}-${number}-${twist}`;
}

/** The file that a task with the twist `write` makes. */
export function fileFor(number: number): string {
  return `task-${number}.txt`;
}

export function answerTo(number: number): string {
  return `${PROMPT_MARK} ${number} is done.`;
}

/** The newest task in a prompt, since a handover also quotes the earlier ones. */
export function taskIn(prompt: string): Task {
  const tasks = [...prompt.matchAll(new RegExp(`${PROMPT_MARK}-(\\d+)-(\\w+)`, "g"))].map(
    ([, number, twist]) => ({ number: Number(number), twist: twist as Twist }),
  );
  return tasks.reduce((newest, task) => (task.number > newest.number ? task : newest));
}
