import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

import * as root from "stitchwork";
import { expect, test } from "vitest";

const RELEASED =
  "Ledger Router RpcError RpcPeer StitchworkError acp acpPresets classifyFailure claude codex createGateway defineCliAdapter gemini jsonlStore loadConfig memoryStore opencode readInstructions readTranscripts redisStore requireVersion sqliteJournal sqliteStore";

test("the root has every value that the released docs show", () => {
  expect(Object.keys(root)).toEqual(expect.arrayContaining(RELEASED.split(" ")));
});

test("the root has no value that the docs leave out", () => {
  const cwd = join(import.meta.dirname, "..");
  const pages = globSync(["README.md", "docs/**/*.md"], { cwd });
  const words = new Set(
    pages.flatMap((page) => readFileSync(join(cwd, page), "utf8").split(/\W+/)),
  );
  expect(Object.keys(root).filter((name) => !words.has(name))).toEqual([]);
});
