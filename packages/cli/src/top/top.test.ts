import { sqliteJournal } from "@stitchwork/core";
import { Transcript } from "@stitchwork/core/transcript";
import { assert, constantFrom, integer, array, property, string } from "fast-check";
import stringWidth from "fast-string-width";
import { expect, onTestFinished, test, vi } from "vitest";

import { startHub } from "../../fixtures/journals.ts";
import { Workspace } from "../../fixtures/workspace.ts";
import { WorkspaceReader } from "../diagnostics/workspaces.ts";
import { blocksOf } from "./blocks.ts";
import { Conversation } from "./conversation.ts";
import { parseInput, splitUnfinished } from "./input.ts";
import { Top } from "./top.ts";

const viewport = {
  height: 5,
  layOut: (messages) =>
    messages.flatMap(({ role, text }) =>
      role === "user" || role === "assistant" ? text.split("\n") : [],
    ),
};

function watch(journalPath, session) {
  const journal = sqliteJournal(journalPath, { readOnly: true });
  onTestFinished(() => journal.close());
  const reads = vi.spyOn(journal, "events");
  const conversation = new Conversation(journal, session.id, viewport);
  return { conversation, read: reads.mock.results.flatMap(({ value }) => value.events) };
}

test("input is read in any encoding of a key, and in pieces", () => {
  expect(parseInput("\x1bOA\x1b[4~\x1b[<0;300;7M\x1b[<0;300;7m\x1b[<64;1;1M\x1b[1;5C漢🎉")).toEqual(
    [
      { type: "key", key: "up" },
      { type: "key", key: "end" },
      { type: "click", row: 6 },
      { type: "key", key: "wheelUp" },
      { type: "character", character: "漢" },
      { type: "character", character: "🎉" },
    ],
  );
  expect(splitUnfinished("j\x1b[<0;3")).toEqual(["j", "\x1b[<0;3"]);
  expect(splitUnfinished("j\x1b[A")).toEqual(["j\x1b[A", ""]);
});

test("chunks join, an abandoned message goes, and a tool's later input fills in its call", () => {
  const tool = { type: "tool", id: "1", title: "ls" };
  const messages = new Transcript(
    [
      { type: "queued", prompt: "look", attachments: [{ mediaType: "image/png", data: "AAAA" }] },
      { type: "started" },
      { type: "text", text: "lost" },
      { type: "text_reset" },
      { type: "text", text: "ke" },
      { type: "usage" },
      { type: "text", text: "pt" },
      { ...tool, status: "running" },
      { ...tool, status: "completed", input: { path: "." }, output: "a.txt" },
    ].map((event, cursor) => ({ ...event, cursor })),
  ).messages.flatMap(blocksOf);
  expect(messages.map(({ kind, text }) => [kind, text])).toEqual([
    ["user", "look\n[attachment: image/png]"],
    ["assistant", "kept"],
    ["tool call", "path: ."],
    ["tool result", "a.txt"],
  ]);
});

test("a long conversation opens on a few events, and scrolls through every row both ways", async () => {
  const { gateway, journalPath } = startHub(new Workspace(), ({ text }) => `re ${text}`);
  const session = await gateway.sessions.create();
  const rows = [];
  for (let turn = 0; turn < 100; turn++) {
    await session.send(`${turn}`).result;
    rows.push(`${turn}`, `re ${turn}`);
  }
  const { conversation, read } = watch(journalPath, session);
  expect(read.length).toBeLessThan(100);

  const last = rows.length - viewport.height;
  for (let top = last; top >= 0; top--, conversation.scroll(-1)) {
    expect(conversation.visibleRows).toEqual(rows.slice(top, top + viewport.height));
  }
  conversation.toStart();
  for (let top = 0; top <= last; top++, conversation.scroll(1)) {
    expect(conversation.visibleRows).toEqual(rows.slice(top, top + viewport.height));
    expect(conversation.following).toBe(top === last);
  }
});

test("a huge answer is not read whole, and its end is shown", async () => {
  const { gateway, journalPath } = startHub(new Workspace(), `${"line\n".repeat(1e6)}the end`);
  const session = await gateway.sessions.create();
  await session.send("go").result;
  const { conversation, read } = watch(journalPath, session);
  expect(conversation.visibleRows.at(-1)).toBe("the end");
  expect(JSON.stringify(read).length).toBeLessThan(200_000);
});

test("whatever the keys and the size, a frame fits the screen and holds no control code", async () => {
  const nasty = `\x1b[2J\x9b1m\x07\r漢字 👨‍👩‍👧 ${"❤️".repeat(90)}\t${"長".repeat(90)}`;
  const space = new Workspace();
  const { gateway } = startHub(space, ({ emit }) => {
    emit({ type: "text", text: nasty });
    emit({ type: "tool", id: "1", kind: "other", name: nasty, title: nasty, status: "failed" });
    return { failure: { kind: "other", message: nasty } };
  });
  const session = await gateway.sessions.create({ name: nasty.slice(0, 200) });
  await session.send(nasty).result;
  vi.stubEnv("STITCHWORK_HOME", `${space.env.HOME}/.stitchwork`);
  onTestFinished(() => void vi.unstubAllEnvs());

  const keys = constantFrom("\r", "\x1b", "/", "a", "j", "k", "\x1b[H", "\x1b[5~", "\x1b[<0;1;5M");
  const typed = array(keys, { maxLength: 6 });
  const sizes = [integer({ min: 60, max: 140 }), integer({ min: 10, max: 40 })];
  await assert(
    property(typed, string({ unit: "grapheme" }), ...sizes, (pressed, text, columns, rows) => {
      const top = new Top(new WorkspaceReader(), { columns: 80, rows: 24 }, false);
      for (const input of [...pressed, text].flatMap(parseInput)) top.handle(input);
      top.resize({ columns, rows });
      const lines = top.render();
      top.close();
      expect(lines).toHaveLength(rows);
      for (const span of lines.flatMap(({ spans }) => spans).filter((each) => each.text)) {
        expect(span.text).not.toMatch(/\p{Cc}/u);
        expect(span.at + stringWidth(span.text), span.text).toBeLessThanOrEqual(columns);
      }
    }),
    { numRuns: 60 },
  );
});
