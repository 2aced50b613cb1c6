import { describe, expect, test } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { testAdapter } from "../testing/index.ts";
import { defineCliAdapter } from "./define-cli-adapter.ts";

const PROGRAM = `
  const prompt = fs.readFileSync(0, "utf8");
  if (prompt.includes("@limit")) { console.error("You have hit your usage limit."); process.exit(7); }
  if (prompt.includes("@hang")) setInterval(() => {}, 1000);
  if (prompt.includes("@write") && process.argv[1] === "approve-all") fs.writeFileSync("hello.txt", "hello\\n");
  process.stdout.write(prompt);`;

const plain = defineCliAdapter({
  id: "plain",
  command: process.execPath,
  args: ({ permissions }) => ["-e", PROGRAM, permissions],
  permissions: ["approve-reads", "approve-all"],
});

describe("the shared suite", () => {
  testAdapter({
    test,
    cannot: { count: "It prints plain text.", ask: "It takes its mode as a flag." },
    setUp: () => {
      const cwd = tempFolder();
      const behave = (behaviour) => (behaviour === "echo" ? "" : `@${behaviour}`);
      return { adapter: plain, cwd, env: { HOME: cwd }, behave };
    },
  });
});

test("a program that cannot ask runs only under approve-all", async () => {
  const gateway = testGateway({ adapters: [defineCliAdapter({ id: "cat", command: "cat" })] });
  const refused = await gateway.run({ prompt: "hi" });
  expect(refused).toMatchObject({ refused: true, agent: null });
  expect(refused.failure.message).toContain("approve-all");
  expect((await gateway.run({ prompt: "hi", permissions: "approve-all" })).output).toBe("hi");
});

test("a prompt of 300 KB arrives intact", async () => {
  const prompt = `-x ${"é😀\n".repeat(50_000)}`;
  expect((await testGateway({ adapters: [plain] }).run({ prompt })).output).toBe(prompt);
});

test("each turn carries the conversation so far", async () => {
  const session = await testGateway({ adapters: [plain] }).sessions.create();
  await session.send("My name is a secret").result;
  expect((await session.send("And now?").result).output).toMatch(/My name is a secret.*And now/s);
});

test("parseLine turns lines into events, the unfinished last one too", async () => {
  const parseLine = (line) => [JSON.parse(line)];
  const adapter = defineCliAdapter({ id: "cat", command: "cat", parseLine });
  const prompt = `{"type":"text","text":"hi"}\r\n\n{"type":"usage","inputTokens":3,"outputTokens":4}`;
  const result = await testGateway({ adapters: [adapter] }).run({
    prompt,
    permissions: "approve-all",
  });
  expect(result).toMatchObject({ output: "hi", usage: { totalTokens: 7, estimated: false } });
});

test("a failure keeps the exit code and the program's words", async () => {
  const result = await testGateway({ adapters: [plain] }).run({ agent: "plain", prompt: "@limit" });
  expect(result).toMatchObject({ exitCode: 7, failure: { kind: "quota" } });
  expect(result.failure.message).toContain("usage limit");
});
