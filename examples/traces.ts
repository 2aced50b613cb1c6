// Traces one run below a span of this program, and prints the tree. A service would export it instead.
import { context } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  InMemorySpanExporter,
  SimpleSpanProcessor,
  TracerProvider,
} from "@opentelemetry/sdk-trace";
import { createGateway } from "stitchwork";
import { openTelemetry } from "stitchwork/otel";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const exporter = new InMemorySpanExporter();
const tracerProvider = new TracerProvider({
  spanProcessors: [new SimpleSpanProcessor({ exporter })],
});

const gateway = createGateway({ plugins: [openTelemetry({ tracerProvider })] });
await tracerProvider.getTracer("example").startActiveSpan("explain", async (span) => {
  const result = await gateway.run({ prompt: "Explain what this project does, in one sentence." });
  console.log(result.failure?.message ?? result.output);
  span.end();
});
await gateway.close();
await tracerProvider.forceFlush();
printBelow(undefined, "");

function printBelow(parentId: string | undefined, indent: string): void {
  for (const span of exporter.getFinishedSpans()) {
    if (span.parentSpanContext?.spanId !== parentId) continue;
    const { name, attributes, duration } = span;
    const seconds = (duration[0] + duration[1] / 1e9).toFixed(2);
    const tokens =
      Number(attributes["gen_ai.usage.input_tokens"]) +
      Number(attributes["gen_ai.usage.output_tokens"]);
    console.log(`${indent}${name} ${seconds} s${tokens ? `, ${tokens} tokens` : ""}`);
    printBelow(span.spanContext().spanId, `${indent}  `);
  }
}
