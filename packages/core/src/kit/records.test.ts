import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { afterEach, beforeEach, expect, test, vi } from "vitest";

import { readTranscripts } from "./records.ts";

const since = Date.now() - 3_600_000;
const header = '{"session":"s"}\n';
const line = (id, at = since + 1, pad = "") => `${JSON.stringify({ id, at, usage: 1, pad })}\n`;

let folder, file, positions, parse;
beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "transcripts-"));
  fs.mkdirSync(join(folder, "deep"));
  file = join(folder, "deep", "chat.jsonl");
  positions = new Map();
  parse = vi.fn(({ id, at }, { header }) => ({ id, at, tokens: 1, conversation: header?.session }));
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

async function read() {
  const batches = await Array.fromAsync(
    readTranscripts({
      folders: [join(folder, "missing"), folder],
      query: { since, positionOf: (source) => positions.get(source) ?? 0 },
      marker: '"usage"',
      timeOf: ({ at }) => at,
      parse,
    }),
  );
  for (const { source, position } of batches) positions.set(source, position);
  return batches.flatMap(({ records }) => records.map((each) => `${each.conversation}/${each.id}`));
}

test("each line is read once, and a torn one when it is whole", async () => {
  fs.writeFileSync(file, `${header}${line("é")}"usage" garbage\n${line("b").slice(0, -4)}`);
  expect(await read()).toEqual(["s/é"]);
  fs.appendFileSync(file, line("b").slice(-4));
  expect(await read()).toEqual(["s/b"]);
  expect(await read()).toEqual([]);
});

test("a file that was cut or rewritten is read again", async () => {
  fs.writeFileSync(file, header + line("a") + line("b"));
  await read();
  fs.writeFileSync(file, header + line("c"));
  expect(await read()).toEqual(["s/c"]);
  fs.writeFileSync(file, header + line("longer") + line("d"));
  expect(await read()).toEqual(["s/longer", "s/d"]);
});

test("an old file is not read", async () => {
  fs.writeFileSync(file, header + line("a"));
  fs.utimesSync(file, 1000, 1000);
  expect(await read()).toEqual([]);
});

test("the old part of a long file is not read, and nothing recent is missed", async () => {
  const pad = "x".repeat(1000);
  const lines = Array.from({ length: 20_000 }, (_, index) =>
    line(index, since - 18_000 + index, pad),
  );
  fs.writeFileSync(file, header + lines.join(""));
  const ids = await read();
  expect([ids.length, ids[0]]).toEqual([2000, "s/18000"]);
  expect(parse.mock.calls.length).toBeLessThan(3200);
});

test("a line of several megabytes is read whole", async () => {
  fs.writeFileSync(file, header + line("big", since, "x".repeat(3 << 20)) + line("next"));
  expect(await read()).toEqual(["s/big", "s/next"]);
});
