import { context, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import {
  InMemorySpanExporter,
  SimpleSpanProcessor,
  TracerProvider,
} from "@opentelemetry/sdk-trace";
import { fakeAdapter } from "@stitchwork/core/testing";
import { expect, test, vi } from "vitest";

import { fails, testGateway } from "../../core/fixtures/gateway.ts";
import { openTelemetry } from "./index.ts";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function traced(adapters, options = {}) {
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new TracerProvider({
    spanProcessors: [new SimpleSpanProcessor({ exporter })],
  });
  const reader = new Reader();
  const meterProvider = new MeterProvider({ readers: [reader] });
  const plugins = [openTelemetry({ tracerProvider, meterProvider, ...options })];
  const spans = () => exporter.getFinishedSpans();
  const nameOf = (id) => spans().find((span) => span.spanContext().spanId === id)?.name;
  return {
    gateway: testGateway({ adapters, plugins }),
    spans,
    span: (name) => spans().find((each) => each.name === name),
    tree: () => spans().map((each) => `${nameOf(each.parentSpanContext?.spanId)} > ${each.name}`),
    within: (name, work) =>
      tracerProvider
        .getTracer("app")
        .startActiveSpan(name, (span) => work().finally(() => span.end())),
    points: async (name) => {
      const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics;
      return metrics.find(({ descriptor }) => descriptor.name === name).dataPoints;
    },
  };
}

const call = {
  type: "tool",
  id: "1",
  kind: "execute",
  name: "Bash",
  title: "cat secret",
  input: { command: "cat secret" },
};

function twoAgents() {
  const claude = fakeAdapter({
    id: "claude",
    script({ emit }) {
      emit({ ...call, name: "cat secret", status: "running" });
      return fails("quota", { message: "The secret plan is spent." });
    },
  });
  const codex = fakeAdapter({
    id: "codex",
    script({ emit }) {
      emit({ ...call, status: "running" });
      emit({ ...call, status: "completed", output: "secret output", exitCode: 0 });
      emit({ ...call, status: "completed", output: "secret output", exitCode: 0 });
      emit({ type: "model", model: "gpt-x" });
      emit({ type: "usage", inputTokens: 100, outputTokens: 20, cachedTokens: 60 });
      emit({
        type: "quota",
        windows: [{ name: "5-hour", usedFraction: 0.25, resetsAt: Date.now() + 3_600_000 }],
      });
      return "secret answer";
    },
  });
  return [claude, codex];
}
const request = {
  prompt: "secret prompt",
  prefer: ["claude", "codex"],
  metadata: { tenant: "secret" },
};

test("a turn, its attempts and their tools are spans under the caller's", async () => {
  const { gateway, within, tree, span } = traced(twoAgents());
  const result = await within("request", () => gateway.run({ ...request, verify: "exit 0" }));

  expect(tree()).toEqual([
    "invoke_agent claude > execute_tool execute",
    "invoke_workflow stitchwork > invoke_agent claude",
    "invoke_agent codex > execute_tool Bash",
    "invoke_workflow stitchwork > invoke_agent codex",
    "invoke_workflow stitchwork > execute_tool verify",
    "request > invoke_workflow stitchwork",
    "undefined > request",
  ]);
  expect(span("invoke_agent claude")).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { "error.type": "quota", "gen_ai.provider.name": "anthropic" },
  });
  expect(span("execute_tool execute").attributes["error.type"]).toBe("stopped");
  expect(span("invoke_agent codex")).toMatchObject({
    kind: SpanKind.CLIENT,
    status: { code: SpanStatusCode.UNSET },
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.conversation.id": result.sessionId,
      "gen_ai.response.model": "gpt-x",
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
      "gen_ai.usage.cache_read.input_tokens": 60,
    },
  });
});

test("tokens, headroom and failovers are metrics", async () => {
  const { gateway, points } = traced(twoAgents());
  await gateway.run(request);
  const ofCodex = ({ attributes }) => attributes["gen_ai.agent.name"] === "codex";

  expect((await points("gen_ai.client.token.usage")).filter(ofCodex)).toMatchObject([
    { attributes: { "gen_ai.token.type": "input" }, value: { sum: 100 } },
    { attributes: { "gen_ai.token.type": "output" }, value: { sum: 20 } },
  ]);
  expect(await points("stitchwork.quota.headroom")).toMatchObject([
    { attributes: { "gen_ai.agent.name": "claude" }, value: 0 },
    { attributes: { "gen_ai.agent.name": "codex" }, value: 0.75 },
  ]);
  expect(await points("stitchwork.failovers")).toMatchObject([
    {
      value: 1,
      attributes: {
        "stitchwork.failover.from": "claude",
        "stitchwork.failover.to": "codex",
        "error.type": "quota",
      },
    },
  ]);
  expect(await points("gen_ai.invoke_agent.duration")).toHaveLength(2);
});

test.each([
  [false, []],
  [true, ["secret prompt", "secret answer", "secret output", "cat secret", "secret plan"]],
])("with captureContent %s, the spans hold %j", async (captureContent, expected) => {
  const { gateway, spans } = traced(twoAgents(), { captureContent });
  await gateway.run(request);
  const all = JSON.stringify(
    spans().map(({ name, attributes, status, events }) => [name, attributes, status, events]),
  );
  expect(new Set(all.match(/(cat )?secret( [a-z]+)?/g))).toEqual(new Set(expected));
});

test("a queued turn belongs to its own sender, and a subagent's to its parent's turn", async () => {
  const agent = fakeAdapter();
  const { gateway, within, tree, spans } = traced([agent]);
  const session = await gateway.sessions.create();
  await Promise.all(["one", "two"].map((name) => within(name, () => session.send(name).result)));
  expect(tree()).toEqual(
    expect.arrayContaining([
      "one > invoke_workflow stitchwork",
      "two > invoke_workflow stitchwork",
    ]),
  );

  agent.script = ({ text, stopped }) => (text === "Lead" ? stopped : text);
  const lead = session.send("Lead");
  await vi.waitUntil(() => agent.turns.length === 3);
  await gateway.within(session.id).run({ prompt: "Help" });
  await lead.cancel();
  expect(tree()).toContain("invoke_workflow stitchwork > invoke_workflow stitchwork");
  expect(spans().at(-1).attributes).toMatchObject({
    "stitchwork.turn.id": lead.id,
    "error.type": "cancelled",
  });
});

test("the caller's attributes go on the turn, and a fault in them is only a warning", async () => {
  const attributes = ({ info }) => ({ "app.tenant": info.metadata.tenant });
  const { gateway, spans } = traced([fakeAdapter()], { attributes });
  await gateway.run({ prompt: "Go", metadata: { tenant: "acme" } });
  expect(spans().at(-1).attributes["app.tenant"]).toBe("acme");
  expect(await gateway.run({ prompt: "Go" })).toMatchObject({
    ok: true,
    warnings: [expect.stringContaining("opentelemetry")],
  });
  expect(spans()).toHaveLength(4);
});
