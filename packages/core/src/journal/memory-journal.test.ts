import { expect, test } from "vitest";

import { testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const LONG = "x".repeat(32 * 2 ** 20);

test("past its size, the oldest ended runs go, and sessions stay", async () => {
  const gateway = testGateway({
    adapters: [fakeAdapter({ script: ({ text }) => (text === "Long" ? LONG : text) })],
  });
  const session = await gateway.sessions.create();
  await session.send("Short").result;
  const ids = [];
  for (let count = 0; count < 10; count++) ids.push((await gateway.run({ prompt: "Long" })).id);

  expect(() => gateway.sessions.turn(ids[0])).toThrow(
    expect.objectContaining({ code: "TURN_NOT_FOUND" }),
  );
  expect((await gateway.sessions.turn(ids[9]).result).output).toHaveLength(LONG.length);
  expect(session.transcript().filter(({ text }) => text === "Short")).toHaveLength(2);
});

test("a session that outgrows it loses old output, and none of the user's words", async () => {
  const script = ({ emit }) => {
    emit({
      type: "tool",
      id: "1",
      status: "completed",
      kind: "read",
      name: "cat",
      title: "cat",
      output: LONG,
    });
  };
  const session = await testGateway({ adapters: [fakeAdapter({ script })] }).sessions.create();
  for (let count = 0; count < 12; count++) await session.send(`${count}`).result;
  const countOf = (wanted) => session.transcript().filter(({ role }) => role === wanted).length;
  expect([countOf("user"), countOf("end")]).toEqual([12, 12]);
  expect(countOf("tool")).toBeLessThanOrEqual(8);
});
