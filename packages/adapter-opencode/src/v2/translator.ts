import {
  type ActionFacts,
  type AgentEvent,
  planStep,
  type ToolAction,
} from "@stitchwork/core/adapter";

import { Calls } from "../calls.ts";
import { forProvider, withNextTry } from "../failures.ts";
import type { OpenSession } from "../generation.ts";
import { usageOf } from "../tokens.ts";
import { actionOf, factsOf } from "../tools.ts";
import { type PermissionRequest, type SessionEvent, textOf } from "./api.ts";
import { failureOf } from "./failures.ts";

/** Known, and of no use to a caller. */
const QUIET_EVENTS =
  /^(permission|form|session\.(created|permissions|metadata|inbox|execution|instructions|step|text|reasoning|tool|usage))\b/;

type Scope = Pick<OpenSession, "id" | "model" | "mcpServers" | "hasPosixShell">;

/** Turns the events of one turn, its subagents' included, into the gateway's. */
export class Translator {
  /** The model of the latest call, as `provider/model`. */
  model: string | undefined;
  readonly calls = new Calls();
  readonly #scope: Scope;
  readonly #toolNames = new Map<string, string>();
  #reportedModel: string | undefined;
  /** A message that met the output limit, which OpenCode has the model continue in a new one. */
  #cutOff: string | undefined;

  constructor(scope: Scope) {
    this.#scope = scope;
    this.model = scope.model;
  }

  read(event: SessionEvent): AgentEvent[] {
    const { type, data } = event;
    const isOwn = data.sessionID === this.#scope.id;
    switch (type) {
      case "session.step.started": {
        const model = (this.model = `${data.model.providerID}/${data.model.id}`);
        if (!isOwn || model === this.#reportedModel) return [{ type: "step" }];
        this.#reportedModel = model;
        return [{ type: "model", model }, { type: "step" }];
      }
      case "session.step.ended":
        if (isOwn) {
          const first = this.#cutOff ?? data.assistantMessageID;
          this.#cutOff = data.finish === "length" ? first : undefined;
        }
        return [usageOf(data.tokens)];
      case "session.step.failed":
      case "session.usage.recorded":
        return data.tokens ? [usageOf(data.tokens)] : [];
      case "session.text.delta": {
        const messageId = this.#cutOff ?? data.assistantMessageID;
        return isOwn ? [{ type: "text", text: data.delta, messageId }] : [];
      }
      case "session.reasoning.delta":
        return isOwn ? [{ type: "thought", text: data.delta }] : [];
      case "session.retry.scheduled": {
        const now = Date.now();
        const failure = withNextTry(failureOf(data.error, now), data.at, now);
        const retry: AgentEvent = {
          type: "retry",
          failure: forProvider(failure, this.model),
          retryAt: data.at,
        };
        return isOwn ? [{ type: "text_reset" }, retry] : [retry];
      }
      case "session.tool.input.started":
        this.#toolNames.set(data.id, data.name);
        return [];
      case "session.tool.called": {
        const name = this.#toolNames.get(data.id) ?? "";
        this.calls.set(data.id, { name, input: data.input, metadata: {} });
        return this.#toolEvents(data.id, { status: "running" });
      }
      case "session.tool.success": {
        const { exit: exitCode, todos } = data.metadata ?? {};
        const ending = { status: "completed", output: textOf(data.content), exitCode } as const;
        const events = this.#toolEvents(data.id, ending);
        if (!isOwn || this.calls.get(data.id)?.name !== "todowrite") return events;
        const steps = (todos ?? []).flatMap(({ content, status }) => planStep(content, status));
        return [...events, { type: "plan", steps }];
      }
      case "session.tool.failed":
        return this.#toolEvents(data.id, { status: "failed", output: data.error.message });
      default:
        return QUIET_EVENTS.test(type) ? [] : [{ type: "raw", event }];
    }
  }

  /** What a permission request is about. Only the request has the files as resolved, and a diff. */
  actionFor({ action, resources, metadata, source }: PermissionRequest): [ToolAction, ActionFacts] {
    const known = this.calls.get(source?.id);
    const change = (action === "edit" || action === "read") && {
      files: resources.map((filePath) => ({ filePath })),
      diff: metadata?.files?.map(({ patch }) => patch).join(""),
    };
    const call = {
      name: known?.name || action,
      input: known?.input ?? { resources },
      metadata: { ...known?.metadata, ...change },
    };
    if (source && known) this.calls.set(source.id, call);
    return [actionOf(call, this.#scope.mcpServers), factsOf(call, this.#scope.hasPosixShell)];
  }

  #toolEvents(
    id: string,
    state: Pick<Extract<AgentEvent, { type: "tool" }>, "status" | "output" | "exitCode">,
  ): AgentEvent[] {
    const call = this.calls.get(id);
    return call ? [{ type: "tool", id, ...actionOf(call, this.#scope.mcpServers), ...state }] : [];
  }
}
