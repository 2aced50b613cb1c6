import {
  type Attributes,
  type Context,
  context,
  type MeterProvider,
  metrics,
  type Span,
  SpanKind,
  trace,
  type Tracer,
  type TracerProvider,
} from "@opentelemetry/api";
import type {
  AttemptSummary,
  Failure,
  Plugin,
  PluginAttempt,
  PluginTurn,
  RunResult,
} from "@stitchwork/core";

import { agentAttributes, markFailed, messages, SCOPE, usageAttributes } from "./attributes.ts";
import { Metrics } from "./metrics.ts";
import { ToolSpans } from "./tool-spans.ts";

/** What `openTelemetry` takes. */
export interface OpenTelemetryOptions {
  /** Default: the global one. */
  readonly tracerProvider?: TracerProvider;
  /** Default: the one that is global when the first turn starts. */
  readonly meterProvider?: MeterProvider;
  /** Also records prompts, answers, failures' messages, and tools' arguments and output. Default false. */
  readonly captureContent?: boolean;
  /** More attributes for a turn's span, such as some of `turn.info.metadata`. */
  readonly attributes?: (turn: PluginTurn) => Attributes;
}

/**
 * A plugin that gives spans for turns, attempts and tools, under the caller's span, and metrics for
 * tokens, headroom and failovers.
 *
 * @example
 * const gateway = createGateway({ plugins: [openTelemetry()] });
 */
export function openTelemetry(options: OpenTelemetryOptions = {}): Plugin {
  return new Telemetry(options);
}

class Telemetry implements Plugin {
  readonly name = "opentelemetry";
  readonly #options: OpenTelemetryOptions;
  readonly #withContent: boolean;
  readonly #tracer: Tracer;
  /** The span of each running turn, by its id. */
  readonly #turns = new Map<string | undefined, Span>();
  #instruments: Metrics | undefined;

  constructor(options: OpenTelemetryOptions) {
    this.#options = options;
    this.#withContent = options.captureContent ?? false;
    this.#tracer = (options.tracerProvider ?? trace).getTracer(SCOPE);
  }

  /** Made late, because a meter that is taken before the SDK starts never records. */
  get #metrics(): Metrics {
    const { meterProvider = metrics } = this.#options;
    return (this.#instruments ??= new Metrics(meterProvider.getMeter(SCOPE)));
  }

  async aroundTurn(turn: PluginTurn, next: () => Promise<RunResult>): Promise<void> {
    const { id, sessionId, parentTurnId } = turn.info;
    const attributes = {
      "gen_ai.operation.name": "invoke_workflow",
      "gen_ai.workflow.name": SCOPE,
      "gen_ai.conversation.id": sessionId,
      "stitchwork.turn.id": id,
      ...(this.#withContent && { "gen_ai.input.messages": messages("user", turn.input.prompt) }),
    };
    const span = this.#tracer.startSpan(
      `invoke_workflow ${SCOPE}`,
      { attributes },
      this.#below(parentTurnId),
    );
    const tools = this.#toolsBelow(span);
    this.#turns.set(id, span);
    turn.onEvent((event) => {
      if (event.type === "failover") this.#metrics.onFailover(event);
      // The verify command belongs to no attempt.
      if (event.type === "tool" && event.attempt === undefined) tools.add(event);
    });

    const running = this.#during(span, tools, next, ({ ok, agent, output, attempts }) => ({
      "gen_ai.agent.name": agent ?? undefined,
      "stitchwork.attempts": attempts.length,
      ...(this.#withContent && {
        "gen_ai.output.messages": messages("assistant", output, ok ? "stop" : "error"),
      }),
    })).finally(() => this.#turns.delete(id));
    try {
      // After the turn has started, so that a fault in the caller's function cannot stop it.
      span.setAttributes(this.#options.attributes?.(turn) ?? {});
    } finally {
      await running;
    }
  }

  async aroundAttempt(attempt: PluginAttempt, next: () => Promise<AttemptSummary>): Promise<void> {
    const { turn, agent, number } = attempt;
    const attributes = {
      ...agentAttributes(attempt),
      "gen_ai.conversation.id": turn.info.sessionId,
      "stitchwork.attempt": number,
    };
    const span = this.#tracer.startSpan(
      `invoke_agent ${agent}`,
      { kind: SpanKind.CLIENT, attributes },
      this.#below(turn.info.id),
    );
    const tools = this.#toolsBelow(span);
    const stop = turn.onEvent((event) => {
      if (event.type === "tool" && event.attempt === number) tools.add(event);
    });

    const summary = await this.#during(span, tools, next, ({ model, billing, usage }) => ({
      "gen_ai.response.model": model ?? undefined,
      "stitchwork.billing": billing,
      ...usageAttributes(usage),
    })).finally(stop);
    await this.#metrics.onAttempt(attempt, summary);
  }

  /** Runs the work with the span as the active one, and then ends that. */
  async #during<Outcome extends { failure?: Failure }>(
    span: Span,
    tools: ToolSpans,
    work: () => Promise<Outcome>,
    describe: (outcome: Outcome) => Attributes,
  ): Promise<Outcome> {
    try {
      const outcome = await context.with(trace.setSpan(context.active(), span), work);
      span.setAttributes(describe(outcome));
      if (outcome.failure) markFailed(span, outcome.failure, this.#withContent);
      return outcome;
    } catch (error) {
      markFailed(span, { kind: "unavailable", message: String(error) }, this.#withContent);
      throw error;
    } finally {
      tools.close();
      span.end();
    }
  }

  /** Below a running turn, or else below whatever is active. */
  #below(turnId: string | undefined): Context {
    const span = this.#turns.get(turnId);
    return span ? trace.setSpan(context.active(), span) : context.active();
  }

  #toolsBelow(span: Span): ToolSpans {
    return new ToolSpans(this.#tracer, trace.setSpan(context.active(), span), this.#withContent);
  }
}
