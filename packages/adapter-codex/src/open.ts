import { join } from "node:path";

import {
  agentError,
  type Conversation,
  type ConversationOptions,
  type Effort,
  type Host,
  messageOf,
  nearestEffort,
  requirePayment,
  Tickets,
} from "@stitchwork/core/adapter";

import { paymentOf, providerFor, readLogin } from "./account.ts";
import { AppServer } from "./app-server.ts";
import { codexHome } from "./cli.ts";
import { CodexConversation, type Thread } from "./conversation.ts";
import { CommandHook } from "./hook.ts";
import type { ConfigReading } from "./protocol.ts";
import { isForbidden, ruleFiles } from "./rules.ts";
import { requireAsking, supervise } from "./supervision.ts";
import { threadSettings } from "./thread-settings.ts";

const GONE = /no rollout found|thread not found|invalid (thread|session) id|archived/;

interface ListedModel {
  readonly model: string;
  readonly supportedReasoningEfforts: readonly { reasoningEffort: string }[];
}

interface OpenedThread {
  readonly thread: { id: string };
  readonly model: string;
  readonly approvalPolicy: unknown;
  readonly approvalsReviewer: unknown;
}

export async function open(options: ConversationOptions, host: Host): Promise<Conversation> {
  const { cwd, trusted } = options;
  const rules = ruleFiles(cwd, host);
  const hook = new CommandHook(host);
  const [server, login] = await Promise.all([AppServer.join(host), readLogin(host)]);
  const [reading, supervision] = await Promise.all([
    server.request<ConfigReading>("config/read", {
      includeLayers: true,
      cwd: trusted ? cwd : null,
    }),
    supervise(server, hook, options, rules.length > 0),
  ]);

  const payment = requirePayment(await paymentOf(login, reading.config, host));
  const { modelProvider, settings } = providerFor(payment, reading.config);
  const { params, config, hookState, serverNames, warnings } = threadSettings(
    options,
    reading,
    host,
  );
  const opened = await openThread(server, options, {
    ...params,
    modelProvider,
    config: { ...config, ...settings, "hooks.state": { ...hookState, ...supervision.hookState } },
  });
  requireAsking(opened, options);
  const thread: Thread = {
    ...supervision,
    id: opened.thread.id,
    model: opened.model,
    effort: options.effort && (await effortFor(server, opened.model, options.effort)),
    cwd,
    serverNames,
    env: host.env,
    warnings,
    billing: payment.billing,
    hook,
    tickets: new Tickets(host),
    ownFolders: [
      codexHome(host, "skills"),
      codexHome(host, "plugins/cache"),
      join(host.home, ".agents/skills"),
    ],
    isForbidden: (script) => isForbidden(script, rules, host),
  };
  return new CodexConversation(server, thread, options);
}

export async function forget({ id }: { id: string }, host: Host): Promise<void> {
  const server = await AppServer.join(host);
  await server.request("thread/delete", { threadId: id }).catch((error: unknown) => {
    if (!GONE.test(messageOf(error))) throw error;
  });
}

/** A model refuses a level that it does not have. Of one that is not listed, nothing is known. */
async function effortFor(server: AppServer, model: string, effort: Effort): Promise<string> {
  const { data } = await server.request<{ data: ListedModel[] }>("model/list", {
    includeHidden: true,
    limit: 1000,
  });
  const levels = data.find((each) => each.model === model)?.supportedReasoningEfforts ?? [];
  return (
    nearestEffort(
      effort,
      levels.map(({ reasoningEffort }) => reasoningEffort),
    ) ?? effort
  );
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
    if (!GONE.test(messageOf(error))) {
      throw error;
    }
    const message = `Codex no longer has the conversation ${threadId}. Start a new session.`;
    throw agentError({ kind: "conversation_lost", message });
  }
}
