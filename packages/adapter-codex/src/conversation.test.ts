import { Tickets } from "@stitchwork/core/adapter";
import { expect, test } from "vitest";

import { AppServer } from "./app-server.ts";
import { CodexConversation } from "./conversation.ts";

const threadId = "thread";
const counts = { inputTokens: 100, outputTokens: 20, cachedInputTokens: 0 };
const usage = (turnId) => ({
  method: "thread/tokenUsage/updated",
  params: { threadId, turnId, tokenUsage: { total: counts, last: counts } },
});

/** A process that sends these messages in one piece with its reply to each method. */
function serverThatSends(after) {
  let receive;
  const process = {
    on() {},
    onMessage: (listener) => (receive = listener),
    send({ id, method }) {
      if (id === undefined) return;
      const reply = { id, result: { userAgent: "codex/999.0.0" } };
      setImmediate(() => [reply, ...(after[method] ?? [])].map((message) => receive(message)));
    },
  };
  const host = { env: {}, settings: {}, home: "/nowhere", requireBinary: () => "codex" };
  return AppServer.join({ ...host, share: (spec) => spec.connect(process) } as never);
}

test("the usage that comes with the reply to a resume is not counted again after a failure", async () => {
  const turn = { id: "new", status: "failed", error: { message: "No." } };
  const server = await serverThatSends({
    "thread/resume": [usage("old")],
    "turn/start": [
      { method: "turn/started", params: { threadId, turn } },
      usage("new"),
      { method: "turn/completed", params: { threadId, turn } },
    ],
  });
  await server.request("thread/resume", { threadId });
  const conversation = new CodexConversation(
    server,
    { id: threadId, model: "m", tickets: new Tickets({ env: {} }) },
    {},
  );

  const types = [];
  const context = { signal: new AbortController().signal, emit: ({ type }) => types.push(type) };
  const { failure } = await conversation.prompt({ text: "Go", attachments: [] }, context);
  expect(failure.message).toBe("No.");
  expect(types).not.toContain("usage");
});
