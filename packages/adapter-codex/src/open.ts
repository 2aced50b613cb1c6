import {
  agentError,
  type Conversation,
  type ConversationOptions,
  type Host,
  messageOf,
  requirePayment,
} from "@stitchwork/core/adapter";

import { paymentOf, providerFor, readLogin } from "./account.ts";
import { AppServer } from "./app-server.ts";
import { CodexConversation } from "./conversation.ts";
import type { ConfigReading } from "./protocol.ts";
import { guardSetting, isForbidden, ruleFiles, trustGuard } from "./rules.ts";
import { threadSettings } from "./thread-settings.ts";

interface OpenedThread {
  readonly thread: { id: string };
  readonly model: string;
}

export async function open(options: ConversationOptions, host: Host): Promise<Conversation> {
  const { cwd, trusted } = options;
  const rules = ruleFiles(options, host);
  const isGuarded = rules.length > 0;
  const [server, login] = await Promise.all([
    AppServer.join(host, isGuarded ? [guardSetting()] : []),
    readLogin(host),
  ]);
  const [reading, guardState] = await Promise.all([
    server.request<ConfigReading>("config/read", {
      includeLayers: true,
      cwd: trusted ? cwd : null,
    }),
    isGuarded ? trustGuard(server, host) : {},
  ]);

  const payment = requirePayment(await paymentOf(login, reading.config, host));
  const { modelProvider, settings } = providerFor(payment, reading.config);
  const { params, config, hookState, serverNames, warnings } = threadSettings(
    options,
    reading,
    host,
  );
  const { thread, model } = await openThread(server, options, {
    ...params,
    modelProvider,
    config: { ...config, ...settings, "hooks.state": { ...hookState, ...guardState } },
  });
  const facts = { id: thread.id, model, cwd, serverNames, warnings, billing: payment.billing };
  const checkRules = (script: string): Promise<boolean> => isForbidden(script, rules, host);
  return new CodexConversation(server, { ...facts, isForbidden: checkRules }, options);
}

async function openThread(
  server: AppServer,
  { resume: threadId, persist }: ConversationOptions,
  params: object,
): Promise<OpenedThread> {
  if (!threadId) return server.request("thread/start", { ...params, ephemeral: !persist });
  try {
    return await server.request("thread/resume", { ...params, threadId, excludeTurns: true });
  } catch (error) {
    if (!/no rollout found|invalid (thread|session) id|archived/.test(messageOf(error))) {
      throw error;
    }
    const message = `Codex no longer has the conversation ${threadId}. Start a new session.`;
    throw agentError({ kind: "conversation_lost", message });
  }
}
