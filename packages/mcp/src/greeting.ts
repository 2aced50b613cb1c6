// What the server says about itself. It loads nothing, so a relay can greet before the engine is up.
import manifest from "../package.json" with { type: "json" };

/** The revisions that open with `initialize`, newest first. */
export const HANDSHAKE_VERSIONS: readonly string[] = [
  "2025-11-25",
  "2025-06-18",
  "2025-03-26",
  "2024-11-05",
];

/** Which tools are offered, and under which names. */
export interface ToolChoice {
  /** One family. `run` keeps the tools to wait, answer a permission and cancel. Default: both. */
  readonly tools?: "run" | "delegate";
  /** Starts the names of the delegation tools. Default `subagent_`. */
  readonly toolPrefix?: string;
}

/** The answer to `initialize`, apart from the revision. */
export interface Greeting {
  readonly serverInfo: { name: string; version: string };
  readonly capabilities: { tools: { listChanged: false }; prompts: { listChanged: false } };
  readonly instructions: string;
}

/** The prefix in force. */
export function prefixOf({ toolPrefix = "subagent_" }: ToolChoice): string {
  return toolPrefix;
}

/** What is wrong with a prefix, if anything. Clients take only 64 such characters for a name. */
export function prefixProblem(choice: ToolChoice): string | undefined {
  const prefix = prefixOf(choice);
  if (choice.tools === undefined && /^(agents|skills|quota|task)_$/.test(prefix)) {
    return `The tool prefix ${prefix} would give two tools one name. Choose another.`;
  }
  if (/^[\w-]{0,32}$/.test(prefix)) return undefined;
  return "A tool prefix takes up to 32 letters, digits, - and _.";
}

export function greeting(choice: ToolChoice): Greeting {
  const prefix = prefixOf(choice);
  const advice = [
    "Stitchwork hands work to other coding agents, on whichever has quota left.",
    "Delegate work that is independent, long, parallel, or needs a second opinion.",
    "Do not delegate what is small, sequential or hard to describe: that costs more than doing it.",
    "An agent sees none of your context, so give it the goal, scope, limits and how to check the result.",
    choice.tools !== "delegate" && "For one task, call agent_run.",
    choice.tools !== "run" &&
      `For conversations or parallel work: ${prefix}create, ${prefix}send to each, ${prefix}wait_many, then ${prefix}destroy.`,
    `Answer action_required with ${prefix}respond_permission, allowing only what the user would.`,
  ];
  return {
    serverInfo: { name: "stitchwork", version: manifest.version },
    capabilities: { tools: { listChanged: false }, prompts: { listChanged: false } },
    instructions: advice.filter(Boolean).join(" "),
  };
}
