import { randomUUID } from "node:crypto";

import {
  agentError,
  type Conversation,
  type ConversationOptions,
  type Host,
  requirePayment,
} from "@stitchwork/core/adapter";

import { type Payment, paymentOf } from "./account.ts";
import { ClaudeProcess } from "./claude-process.ts";
import { NOT_BARE, VERSION } from "./cli.ts";
import { ClaudeConversation } from "./conversation.ts";
import { removeTemporaryFiles } from "./forget.ts";
import { GATE_HOOKS } from "./gate.ts";
import { ProjectInstructions } from "./instructions.ts";
import { rules } from "./rules.ts";

/** These go on working or start turns after a turn has ended, or change the permission mode. */
const UNSUPERVISED_TOOLS = "Monitor,ScheduleWakeup,Workflow,EnterPlanMode,ExitPlanMode";

const ENVIRONMENT = {
  ...NOT_BARE,
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
  CLAUDE_CODE_DISABLE_CRON: "1",
  CLAUDE_CODE_STARTUP_FAILURE_RESULTS: "1",
  // With it, the CLI waits hours for a spent plan to reset.
  CLAUDE_CODE_RETRY_WATCHDOG: undefined,
};

interface Initialized {
  readonly hooks_applied?: boolean;
  readonly account?: { apiKeySource?: string };
}

export function checkSettings({ settings: { extraArgs = [] } }: Host): void {
  if (extraArgs.includes("--bare")) {
    const message =
      "With --bare, Claude Code skips the hook that enforces permissions. Take it out of agents.claude.extraArgs.";
    throw agentError({ kind: "unavailable", message });
  }
}

export async function open(options: ConversationOptions, host: Host): Promise<Conversation> {
  checkSettings(host);
  const { extraArgs = [] } = host.settings;
  const [chosen] = await Promise.all([paymentOf(host), VERSION.read(host)]);
  const payment = requirePayment(chosen);

  const id = options.resume ?? randomUUID();
  const args = [...argumentsFor(id, options, payment, host), ...extraArgs];
  const claude = new ClaudeProcess(host, { args, cwd: options.cwd, env: ENVIRONMENT });
  claude.onExit(() => removeTemporaryFiles(id, host));
  const instructions = options.trusted ? undefined : new ProjectInstructions(options.cwd, host);
  const initialization = initializationFor(options, await instructions?.atStart());
  const ready = await claude.request<Initialized>("initialize", initialization);
  if (!ready.hooks_applied) {
    const message = "Claude Code did not accept the hook that enforces permissions. Update it.";
    throw agentError({ kind: "unavailable", message });
  }
  // Only managed settings or extraArgs can still bring a key in.
  const keySource = ready.account?.apiKeySource;
  if (payment.isLogin && keySource && keySource !== "none") {
    const message = `Claude Code would bill the key from ${keySource}, not your plan. Remove it, or set agents.claude.billing to "api".`;
    throw agentError({ kind: "billing", message });
  }

  await addMissingServers(claude, options);
  return new ClaudeConversation(id, claude, options, {
    billing: payment.billing,
    instructions,
    host,
  });
}

/** An older version takes no servers with `initialize`, and says nothing about it. */
async function addMissingServers(
  claude: ClaudeProcess,
  options: ConversationOptions,
): Promise<void> {
  const { mcpServers } = options;
  if (mcpServers.length === 0) return;
  const status = await claude.request<{ mcpServers: { name: string; scope?: string }[] }>(
    "mcp_status",
  );
  const hasThem = status.mcpServers.some(
    ({ name, scope }) => scope === "dynamic" && mcpServers.some((own) => own.name === name),
  );
  if (!hasThem) await claude.request("mcp_set_servers", { servers: serversByName(options) });
}

function serversByName({ mcpServers, toolServer }: ConversationOptions): object {
  return Object.fromEntries(
    mcpServers.map(({ name, ...server }) => [
      name,
      name === toolServer ? { ...server, alwaysLoad: true } : server,
    ]),
  );
}

function argumentsFor(
  id: string,
  options: ConversationOptions,
  payment: Payment,
  host: Host,
): string[] {
  const { model, effort, maxTurns, allowedTools } = options;
  const settings = {
    ...payment.settings,
    env: { ...payment.settings?.env, ...NOT_BARE },
    // It would carry one run into the next, through writes outside the project.
    autoMemoryEnabled: false,
    // The commands that a skill embeds do not pass through the hook.
    ...(!options.allowsAll && { disableSkillShellExecution: true }),
    ...((options.confines || options.permissions === "approve-all") && {
      sandbox: { enabled: false },
    }),
    // Some are about what never reaches core, such as a skill or a subagent.
    permissions: {
      deny: rules(host, options.cwd).flatMap(({ rule, effect }) =>
        effect === "deny" && !/^(Bash|Read|Edit|Write)\(/.test(rule) ? rule : [],
      ),
    },
  };
  const builtIn = allowedTools?.filter((tool) => !tool.startsWith("mcp__"));
  const flags = {
    "await-initialize": true,
    "include-partial-messages": true,
    "permission-mode": "default",
    "permission-prompt-tool": "stdio",
    "disallowed-tools": UNSUPERVISED_TOOLS,
    settings: JSON.stringify(settings),
    [options.resume ? "resume" : "session-id"]: id,
    "no-session-persistence": !options.persist,
    "setting-sources": !options.trusted && "user",
    "strict-mcp-config": !options.inheritMcpServers,
    model,
    effort,
    "max-turns": maxTurns,
    tools: builtIn?.join(","),
  };
  return Object.entries(flags).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
}

/** Prompts and the servers' secrets go here, because other users can read a command line. */
function initializationFor(options: ConversationOptions, instructions: string | undefined): object {
  const { systemPrompt, schema } = options;
  const appended = [instructions, typeof systemPrompt === "object" && systemPrompt.append].filter(
    Boolean,
  );
  return {
    hooks: GATE_HOOKS,
    mcpServers: serversByName(options),
    systemPrompt: typeof systemPrompt === "string" ? [systemPrompt] : undefined,
    appendSystemPrompt: appended.join("\n\n") || undefined,
    jsonSchema: schema,
  };
}
