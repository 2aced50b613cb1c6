import type { Counter, Gauge, Histogram, Meter } from "@opentelemetry/api";
import type { AttemptSummary, EventOf, GatewayEvent, PluginAttempt } from "@stitchwork/core";

import { agentAttributes } from "./attributes.ts";

const powers = (base: number, first: number): number[] =>
  Array.from({ length: 14 }, (_, index) => first * base ** index);

/** The instruments, and what is recorded with them. */
export class Metrics {
  readonly #tokens: Histogram;
  readonly #duration: Histogram;
  readonly #headroom: Gauge;
  readonly #failovers: Counter;

  constructor(meter: Meter) {
    this.#tokens = meter.createHistogram("gen_ai.client.token.usage", {
      description: "The tokens of one attempt",
      unit: "{token}",
      advice: { explicitBucketBoundaries: powers(4, 1) },
    });
    this.#duration = meter.createHistogram("gen_ai.invoke_agent.duration", {
      description: "The length of one attempt",
      unit: "s",
      advice: { explicitBucketBoundaries: powers(2, 0.5) },
    });
    this.#headroom = meter.createGauge("stitchwork.quota.headroom", {
      description: "The fraction left of an agent's fullest window",
      unit: "1",
    });
    this.#failovers = meter.createCounter("stitchwork.failovers", {
      description: "Turns that moved from one agent to another",
      unit: "{failover}",
    });
  }

  async onAttempt(attempt: PluginAttempt, summary: AttemptSummary): Promise<void> {
    const { usage, durationMs, failure, model, billing } = summary;
    const attributes = {
      ...agentAttributes(attempt),
      ...(model && { "gen_ai.response.model": model }),
      "stitchwork.billing": billing,
    };
    this.#duration.record(durationMs / 1000, {
      ...attributes,
      ...(failure && { "error.type": failure.kind }),
    });
    if (usage.totalTokens > 0) {
      const counted = { ...attributes, "stitchwork.usage.estimated": usage.estimated };
      this.#tokens.record(usage.inputTokens, { ...counted, "gen_ai.token.type": "input" });
      this.#tokens.record(usage.outputTokens, { ...counted, "gen_ai.token.type": "output" });
    }
    const { headroom, exhausted, hold } = await attempt.quota();
    const left = exhausted || hold?.kind === "quota" ? 0 : headroom;
    if (left !== null) this.#headroom.record(left, { "gen_ai.agent.name": attempt.agent });
  }

  onFailover({ from, to, failure }: EventOf<GatewayEvent, "failover">): void {
    this.#failovers.add(1, {
      "stitchwork.failover.from": from,
      "stitchwork.failover.to": to,
      "error.type": failure.kind,
    });
  }
}
