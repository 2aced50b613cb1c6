// The provider under the real AI SDK, on the real CLIs.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { generateText, Output, streamText } from "ai";
import { createGateway } from "stitchwork";
import { AgentCallError, createStitchwork } from "stitchwork/ai-sdk";
import { expect, onTestFinished, test } from "vitest";
import * as z from "zod";

import { newUser } from "./support/command-user.ts";
import { AGENTS } from "./support/fleet.ts";
import { eventually } from "./support/program.ts";
import { PIXEL } from "./support/steps.ts";

globalThis.AI_SDK_LOG_WARNINGS = false;

const LIMIT = { type: "error", error: "usage-limit" };

async function setUp(...agents) {
  const { sandbox, space } = await newUser(...agents);
  const gateway = createGateway({ env: space.env, cwd: space.cwd, warm: { spares: false } });
  onTestFinished(() => gateway.close());
  const stitchwork = createStitchwork({ gateway, permissions: "approve-edits" });
  return { sandbox, space, stitchwork };
}

test.each(AGENTS)("%s works in a stream, and goes on in the same session", async (agent) => {
  const { sandbox, space, stitchwork } = await setUp(agent);
  const [model, server] = [stitchwork(agent), sandbox.model(agent)];
  const path = join(space.cwd, "a.txt");
  server.script([
    { type: "write", path, content: "hello\n" },
    { type: "text", text: "Written.", thought: "That was easy." },
  ]);
  const call = { model, instructions: "You love aardvarks." };
  const messages = [{ role: "user", content: "Write a.txt" }];
  const first = streamText({ ...call, messages });

  expect((await Array.fromAsync(first.textStream)).join("")).toBe("Written.");
  expect(await first.reasoningText).toContain("That was easy.");
  const [toolCall, ...others] = await first.toolCalls;
  expect([toolCall.providerExecuted, toolCall.invalid, others]).toEqual([true, undefined, []]);
  expect(JSON.stringify(toolCall.input)).toContain("a.txt");
  expect(await first.toolResults).toMatchObject([{ toolCallId: toolCall.toolCallId }]);
  expect(await first.usage).toMatchObject({ inputTokens: 200, outputTokens: 40 });
  expect(readFileSync(path, "utf8")).toBe("hello\n");
  expect(server.requests[0].raw).toContain("You love aardvarks.");

  server.script({ type: "text", text: "A pixel." });
  const image = { type: "file", mediaType: "image/png", data: PIXEL };
  messages.push(...(await first.responseMessages));
  messages.push({ role: "user", content: [{ type: "text", text: "And this?" }, image] });
  const second = await generateText({ ...call, messages });
  expect(second.text).toBe("A pixel.");
  expect(server.requests.at(-1).raw).toContain("image/png");
  expect(second.providerMetadata.stitchwork.sessionId).toBe(
    (await first.providerMetadata).stitchwork.sessionId,
  );
});

test("a typed answer survives a limit, and with nobody left the error is typed", async () => {
  const { sandbox, space, stitchwork } = await setUp("claude", "codex");
  const path = join(space.cwd, "a.txt");
  sandbox.model("claude").script([{ type: "write", path, content: "hello\n" }, LIMIT]);
  sandbox.model("codex").script({ type: "json", value: { sum: 3 } });
  const model = stitchwork("auto", { prefer: ["claude", "codex"] });
  const output = Output.object({ schema: z.object({ sum: z.number() }) });
  const result = streamText({ model, prompt: "Add", output, reasoning: "high" });

  expect(await result.output).toEqual({ sum: 3 });
  expect(await result.text).toBe('{"sum":3}');
  expect((await result.providerMetadata).stitchwork).toMatchObject({
    agent: "codex",
    fallbacks: [{ agent: "claude" }],
    changedFiles: ["a.txt"],
  });
  expect(sandbox.model("codex").requests[0].raw).toContain('"effort":"high"');

  sandbox.model("codex").script(LIMIT);
  const error = await generateText({ model, prompt: "More" }).catch((thrown) => thrown);
  expect(AgentCallError.isInstance(error)).toBe(true);
  expect(error).toMatchObject({ statusCode: 429, failure: { kind: "quota" } });
});

test("a stream has nothing of the message that a limit broke off", async () => {
  const { sandbox, stitchwork } = await setUp("codex", "claude");
  const server = sandbox.model("codex");
  server.script(() =>
    server.requests.length === 1 ? { type: "disconnect", text: "Half a sen" } : LIMIT,
  );
  sandbox.model("claude").script({ type: "text", text: "Whole." });
  const result = streamText({ model: stitchwork("auto", { prefer: ["codex"] }), prompt: "Go" });
  expect((await Array.fromAsync(result.textStream)).join("")).toBe("Whole.");
  expect((await result.providerMetadata).stitchwork.fallbacks).toMatchObject([{ agent: "codex" }]);
});

test("a message that breaks off is left out, and an abort stops the agent", async () => {
  const { sandbox, stitchwork } = await setUp("codex");
  const [model, server] = [stitchwork("codex"), sandbox.model("codex")];
  const breaksOnce = () =>
    server.requests.length === 1
      ? { type: "disconnect", text: "Half a sen" }
      : { type: "text", text: "Whole." };
  server.script(breaksOnce);
  const { text, reasoning } = await generateText({ model, prompt: "Go" });
  expect([text, reasoning]).toEqual(["Whole.", []]);

  server.reset();
  server.script(breaksOnce);
  expect(await streamText({ model, prompt: "Again" }).text).toBe("Whole.");

  server.reset();
  server.script({ type: "hang" });
  const controller = new AbortController();
  const call = generateText({ model, prompt: "Wait", abortSignal: controller.signal });
  await eventually(() => server.requests.length > 0);
  controller.abort();
  await expect(call).rejects.toMatchObject({ name: "AbortError" });
});

test.each(["codex", "claude"])("the example finds %s, and ends by itself", async (agent) => {
  const { sandbox, space } = await newUser(agent);
  const server = sandbox.model(agent);
  server.script(({ prompt, toolResults }) =>
    prompt.includes("keywords") && toolResults.length === 0
      ? { type: "json", value: { keywords: ["needle", "thread"] } }
      : { type: "text", text: "It stitches." },
  );
  const example = join(import.meta.dirname, "../examples/ai-sdk.ts");
  const { ended } = space.spawn(process.execPath, ["--conditions=@stitchwork/source", example]);
  expect(await ended).toEqual({
    code: 0,
    stdout: "It stitches.\nKeywords: needle, thread\n",
    stderr: "",
  });
  expect(server.requests[1].raw).toContain("It stitches.");
  expect(await sandbox.survivors(10_000)).toEqual([]);
});
