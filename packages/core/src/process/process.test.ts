import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { isAlive, shellAdapter } from "../../fixtures/shell-adapter.ts";
import { splitLines } from "../base/lines.ts";
import { fakeAdapter } from "../testing/index.ts";
import { findBinary } from "./find-binary.ts";

/** Each starts a descendant that a plain kill would miss, and prints its pid. */
const ESCAPES = {
  "ignores SIGTERM": `sh -c 'trap "" TERM; echo $$; exec sleep 60'`,
  "is an orphan": `(sleep 60 & echo $!); sleep 60`,
  "has a new process group": `node -e 'console.log("" + child_process.spawn("sleep", ["60"], { detached: true }).pid)'`,
  "has no environment": `env -i /bin/sh -c 'echo $$; exec /bin/sleep 60'`,
};

const pidOf = async (gateway, request = {}) =>
  Number((await gateway.run({ prompt: "echo $$", ...request })).output);
const gone = (pid) => vi.waitFor(() => expect(isAlive(pid)).toBe(false), { timeout: 5000 });

function startHost(prompt) {
  const host = join(import.meta.dirname, "../../fixtures/shell-host.ts");
  const env = { PATH: process.env.PATH, HOME: tempFolder() };
  return spawn(process.execPath, [host, prompt], { env, stdio: ["ignore", "pipe", "inherit"] });
}

test("a probe is made once for routing and every session, and again for other variables", async () => {
  const pids = [];
  const probe = async (host, env) =>
    pids.push((await host.probe({ command: "/bin/sh", args: ["-c", "echo $$"], env })).stdout);
  const fake = fakeAdapter();
  const adapter = {
    ...fake,
    account: (host) => probe(host).then(() => ({ billing: "subscription" })),
    async open(options, host) {
      await probe(host);
      await probe(host, { KEY: "another" });
      return fake.open(options, host);
    },
  };
  const gateway = testGateway({ adapters: [adapter] });
  await gateway.diagnose();
  await gateway.sessions.create({ agent: adapter.id, permissions: "deny-all" });
  await gateway.sessions.create({ agent: adapter.id, permissions: "approve-all" });
  expect([pids.length, new Set(pids).size]).toEqual([6, 2]);
});

test.each(Object.entries(ESCAPES))(
  "after a cancel, a descendant that %s is gone",
  async (_, prompt) => {
    let pid;
    for await (const event of testGateway({ adapters: [shellAdapter()] }).stream({ prompt })) {
      pid = Number(event.text);
      if (event.type === "text") break;
    }
    expect([pid > 0, isAlive(pid)]).toEqual([true, false]);
  },
);

test.each(Object.entries(ESCAPES))(
  "after SIGKILL of the host, a descendant that %s is ended",
  async (_, prompt) => {
    const host = startHost(prompt);
    const pid = Number(await once(host.stdout, "data"));
    expect(isAlive(pid)).toBe(true);
    host.kill("SIGKILL");
    await gone(pid);
  },
);

test("a warm process neither keeps the host alive nor outlives it", async () => {
  const host = startHost("echo $$");
  const [printed, [exitCode]] = await Promise.all([once(host.stdout, "data"), once(host, "exit")]);
  expect(exitCode).toBe(0);
  await gone(Number(printed));
});

describe("a shared process", () => {
  test("serves run after run, until close", async () => {
    const gateway = testGateway({ adapters: [shellAdapter()] });
    const pid = await pidOf(gateway);
    expect(await pidOf(gateway)).toBe(pid);
    await gateway.close();
    expect(isAlive(pid)).toBe(false);
  });

  test("is not shared across environments, or after a file that it read has changed", async () => {
    const watched = join(tempFolder(), "login");
    const gateway = testGateway({ adapters: [shellAdapter({ watch: [watched] })] });
    const pids = [
      await pidOf(gateway),
      await pidOf(gateway, { isolation: { inheritEnvironment: false }, permissions: "deny-all" }),
    ];
    writeFileSync(watched, "another account");
    expect(new Set([...pids, await pidOf(gateway)]).size).toBe(3);
  });

  test.each([{ idleSeconds: 0.05 }, { max: 0 }])("ends when unused under %o", async (warm) => {
    const pid = await pidOf(testGateway({ adapters: [shellAdapter()], warm }));
    expect(pid).toBeGreaterThan(0);
    await gone(pid);
  });

  test("ends with a run that is cut off, although a spare and an idle session were on it", async () => {
    const shell = shellAdapter();
    const open = async (...args) => ({ ...(await shell.open(...args)), id: "1", resumable: true });
    const gateway = testGateway({ adapters: [{ ...shell, open, filesReadAtOpen: () => [] }] });
    const session = await gateway.sessions.create({ agent: "shell" });
    const pid = await pidOf(gateway, { cwd: tempFolder() });
    await gateway.run({ prompt: "sleep 60", timeoutSeconds: 0.2 });
    expect([isAlive(pid), session.info.state]).toEqual([false, "dormant"]);
  });

  test("that dies fails the turn with its last words, and is replaced", async () => {
    const gateway = testGateway({ adapters: [shellAdapter()] });
    const result = await gateway.run({ prompt: "echo out of memory >&2; exit 3" });
    expect(result).toMatchObject({ exitCode: 3, failure: { kind: "other" } });
    expect(result.failure.message).toContain("out of memory");
    expect(await pidOf(gateway)).toBeGreaterThan(0);
  });

  test("that dies as it starts leaves the adapter time to say why", async () => {
    const shell = shellAdapter({ args: ["-c", "exit 2"] });
    const open = (options, host) =>
      shell.open(options, host).catch(async () => {
        await host.probe({ command: "/bin/sh", args: ["-c", "true"] });
        throw new Error("It is too old.");
      });
    const { failure } = await testGateway({ adapters: [{ ...shell, open }] }).run({
      agent: "shell",
      prompt: "true",
    });
    expect(failure).toEqual({ kind: "unavailable", message: "It is too old." });
  });

  test("that cannot start says so", async () => {
    const gateway = testGateway({ adapters: [shellAdapter({ command: "/no/such/shell" })] });
    expect((await gateway.run({ prompt: "true" })).failure.kind).toBe("unavailable");
  });
});

test("a spare is used once, and not after a file that it read has changed", async () => {
  const rules = join(tempFolder(), "RULES.md");
  writeFileSync(rules, "old");
  const read = [];
  const onOpen = () => void read.push(readFileSync(rules, "utf8"));
  const gateway = testGateway({
    adapters: [fakeAdapter({ onOpen, filesReadAtOpen: () => [rules] })],
  });
  const run = async (opened) => {
    await gateway.run({ prompt: "Go" });
    await vi.waitFor(() => expect(read).toEqual(opened));
  };
  await run(["old", "old"]);
  await run(["old", "old", "old"]);
  writeFileSync(rules, "newer");
  await run(["old", "old", "old", "newer", "newer"]);
});

test("a relative PATH entry is never searched", () => {
  expect(findBinary("sh", { PATH: "/bin" })).toBe("/bin/sh");
  expect(findBinary("sh", { PATH: `${"../".repeat(20)}bin` })).toBeUndefined();
});

test("lines come out the same however the text is cut", async () => {
  const line = fc.string().filter((text) => !/[\r\n]/.test(text));
  const property = fc.property(
    fc.array(line),
    fc.constantFrom("\n", "\r\n"),
    fc.integer({ min: 1, max: 9 }),
    (lines, end, size) => {
      const seen = [];
      const push = splitLines((each) => seen.push(each));
      const text = lines.map((each) => each + end).join("");
      for (let at = 0; at < text.length; at += size) push(text.slice(at, at + size));
      expect(seen).toEqual(lines);
    },
  );
  await fc.assert(property);
  expect(() => splitLines(() => {}, 3)("four")).toThrow("limit");
});
