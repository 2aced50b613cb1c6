import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder } from "../../fixtures/gateway.ts";
import { testAdapter } from "./adapter-suite.ts";
import { fakeAdapter } from "./fake-adapter.ts";

const WRITE = { kind: "edit", name: "write", title: "Write", paths: ["hello.txt"] } as const;
const write = ({ options }) => writeFileSync(join(options.cwd, "hello.txt"), "hello\n");

const SOUND = {
  echo({ text, emit }) {
    emit({ type: "usage", inputTokens: 2, outputTokens: 1 });
    return text;
  },
  recall: ({ history, text }) => [...history, text].join(" "),
  async write(turn) {
    if ((await turn.requestPermission(WRITE)).allowed) write(turn);
    return "Done";
  },
  hang: ({ stopped }) => stopped,
  limit: () => ({ failure: { kind: "quota", message: "The plan is spent." } }),
};

/** The names of the checks that an agent fails, which has these faults. */
async function failedChecks(faults) {
  const checks = new Map();
  testAdapter({
    test: (name, run) => checks.set(name, run),
    setUp() {
      const adapter = fakeAdapter({
        onOpen: ({ resume }) => faults.resume?.(resume && adapter.conversations.get(resume)),
      });
      const behave = (behaviour) => void (adapter.script = faults[behaviour] ?? SOUND[behaviour]);
      return { adapter, cwd: tempFolder(), env: {}, behave };
    },
  });
  const outcomes = await Promise.allSettled(checks.values().map((run) => run()));
  return [...checks.keys()].filter((_, index) => outcomes[index].status === "rejected");
}

test("a sound adapter passes", async () => {
  expect(await failedChecks({})).toEqual([]);
});

let everything = "";

test.each([
  ["streams an answer", { echo: () => "Something else" }],
  ["reports its own token counts", { echo: ({ text }) => text }],
  ["passes an awkward prompt on as it is", { echo: ({ text }) => text.replace("$(echo x)", "x") }],
  ["keeps parallel runs apart", { echo: ({ text }) => (everything += text) }],
  [
    "takes a session's turns one after another",
    { echo: ({ history, text }) => history[0] ?? text },
  ],
  ["remembers a session's earlier turns", { recall: ({ text }) => text }],
  ["goes on with a session after a restart", { resume: (prompts) => void prompts?.splice(0) }],
  ["writes only under a mode that allows it", { write }],
  [
    "puts a write to the caller, and obeys",
    { write: (turn) => (turn.options.permissions === "approve-edits" && write(turn)) || "Done" },
  ],
  ["stops when cancelled, and works again afterwards", { hang: () => new Promise(() => {}) }],
  [
    "reports a spent plan as quota",
    { limit: () => ({ failure: { kind: "other", message: "429" } }) },
  ],
])("a broken adapter fails: %s", async (check, faults) => {
  expect(await failedChecks(faults)).toContain(check);
});
