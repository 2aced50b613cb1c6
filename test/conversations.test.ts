// The same session, as each vendor's own UI recorded it against a mock: a command that fails, a to-do
// list, an image, a subagent, a rewind, a compaction, and a last command before the plan ran out.
import {
  cpSync,
  appendFileSync,
  globSync,
  mkdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

import { claude } from "@stitchwork/adapter-claude";
import { codex } from "@stitchwork/adapter-codex";
import { gemini } from "@stitchwork/adapter-gemini";
import { opencode } from "@stitchwork/adapter-opencode";
import { loadSqlite } from "@stitchwork/core/base";
import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";

import { tempFolder, testGateway } from "../packages/core/fixtures/gateway.ts";

const RECORDED = join(import.meta.dirname, "recordings/conversations");
const SOON_AFTER = Date.parse("2027-01-02T12:50:00Z");
const AGENTS = ["claude", "codex", "gemini", "opencode"];

function user() {
  vi.useFakeTimers({ now: SOON_AFTER, toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const [HOME, cwd] = [tempFolder(), tempFolder()];
  const moved = (text) => text.replaceAll('"/project', `"${cwd}`);
  for (const name of globSync(".*/**/*.json*", { cwd: RECORDED })) {
    const file = join(HOME, name.replace("-project", cwd.replaceAll(/[^a-z\d]/gi, "-")));
    cpSync(join(RECORDED, name), file);
    const text = readFileSync(file, "utf8");
    // A longer path moves the place at which a rewound rollout is cut.
    const base =
      name.includes("_") &&
      readFileSync(join(RECORDED, name.replace(/12-40-56(.*)_.*/, "12-39-09$1.jsonl")));
    const cutAt = (_, offset) =>
      `"end_byte_offset":${Buffer.byteLength(moved(base.subarray(0, Number(offset)).toString()))}`;
    writeFileSync(file, moved(text).replace(/"end_byte_offset":(\d+)/, cutAt));
  }
  const data = join(HOME, ".local/share/opencode");
  mkdirSync(data, { recursive: true });
  const database = new (loadSqlite().DatabaseSync)(join(data, "opencode.db"));
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
  for (const line of moved(readFileSync(join(RECORDED, "opencode.jsonl"), "utf8"))
    .trim()
    .split("\n")) {
    const { table, row } = JSON.parse(line);
    database.exec(`CREATE TABLE IF NOT EXISTS ${table} (${Object.keys(row).join()})`);
    const values = Object.values(row).map((value) =>
      value && typeof value === "object" ? JSON.stringify(value) : value,
    );
    database
      .prepare(`INSERT INTO ${table} VALUES (${values.map(() => "?").join()})`)
      .run(...values);
  }
  database.close();

  const adapters = [claude(), codex(), gemini(), opencode(), fakeAdapter()];
  const gateway = testGateway({ adapters, cwd, env: { HOME, PATH: "" } });
  const files = () =>
    globSync(".*/**", { cwd: HOME }).map((name) => [name, statSync(join(HOME, name)).mtimeMs]);
  return { HOME, gateway, files };
}

describe.each(AGENTS)("a conversation of %s", (agent) => {
  test("gives the user's words and none of the CLI's, and reading changes nothing", async () => {
    const { gateway, files } = user();
    const before = files();
    const found = await gateway.conversations({ agent });
    expect(found).toMatchObject([
      { agent, source: "vendor", firstLine: expect.stringMatching(/^First task/) },
    ]);
    const messages = (await gateway.sessions.create({ from: found[0] })).transcript();

    const words = messages
      .filter(({ role, via }) => role === "user" && !via)
      .map(({ text }) => text.split(/[\s:]/)[0]);
    // Claude took its second prompt as steering, and in Codex the rewound one was sent again.
    expect(words).toEqual(
      [
        "First",
        agent !== "claude" && "Second",
        "TOOL",
        "See",
        "TOOL",
        "Kept",
        agent === "codex" && "Rewound",
        "After",
        "RUN",
      ].filter(Boolean),
    );
    expect(messages.filter(({ role }) => role === "plan")).toMatchObject([
      { steps: [{ text: "Write tests" }] },
    ]);
    const commands = messages.filter(({ kind }) => kind === "execute");
    expect([commands[0], commands.at(-1)]).toMatchObject([
      { exitCode: 3 },
      { output: expect.stringContaining("last2") },
    ]);
    // Gemini's UI left the image out.
    expect(messages.flatMap(({ attachments = [] }) => attachments)).toHaveLength(
      agent === "gemini" ? 0 : 1,
    );
    expect(JSON.stringify(messages)).not.toMatch(/hit your|notes-content/);
    expect(files()).toEqual(before);
  });
});

test("a half-written last line is passed over", async () => {
  const { HOME, gateway } = user();
  const texts = async () =>
    Promise.all(
      (await gateway.conversations()).map(async (from) => (await gateway.handover({ from })).text),
    );
  const whole = await texts();
  for (const name of globSync(".*/**/*.jsonl", { cwd: HOME }).sort()) {
    appendFileSync(join(HOME, name), '{"type":"user","mess');
  }
  expect((await texts()).sort()).toEqual(whole.sort());
});

test("a limit in the records enters the ledger, and stays away once it is cleared", async () => {
  const { gateway } = user();
  const holds = async () =>
    (await gateway.quota()).flatMap(({ agent, hold }) => (hold ? [[agent, hold.until]] : []));
  expect(await holds()).toEqual([
    ["claude", 1_798_900_902_000],
    ["codex", 1_798_900_903_000],
    ["gemini", expect.any(Number)],
  ]);
  await gateway.clearHolds();
  expect(await holds()).toEqual([]);
});

test("an agent can read none of them", async () => {
  const { gateway } = user();
  const [from] = await gateway.conversations();
  const asAgent = gateway.connect({ adapters: [claude(), fakeAdapter()], callerIsAgent: true });
  await expect(asAgent.conversations()).rejects.toMatchObject({ code: "UNAUTHORIZED" });
  await expect(asAgent.run({ prompt: "Tell me", from })).rejects.toMatchObject({
    code: "UNAUTHORIZED",
  });
});

test("a UI that asks for no trust is not chosen in an untrusted project that has its config", async () => {
  const cwd = tempFolder();
  mkdirSync(join(cwd, ".opencode"));
  const gateway = testGateway({
    adapters: [{ ...fakeAdapter(), ui: opencode().ui }],
    cwd,
    env: { HOME: tempFolder() },
  });
  expect((await gateway.ui.choose()).refusal.message).toContain("stitchwork trust");
  expect((await gateway.ui.choose({ agent: "fake" })).agent).toBe("fake");
});
