// Our own parsers, on input that nobody wrote by hand.
import { execFileSync } from "node:child_process";
import { tmpdir } from "node:os";

import { EventEmitter } from "eventemitter3";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";

import { parseConfig } from "../packages/config/src/read-file.ts";
import { parseJsonObject, splitLines } from "../packages/core/src/base/lines.ts";
import { classifyFailure, Ledger, memoryStore, RpcPeer } from "../packages/core/src/index.ts";
import { parseShell } from "../packages/core/src/kit/shell-script.ts";
import { shellWords } from "../packages/core/src/kit/shell.ts";
import { onlyReads, partsOf } from "../packages/core/src/permissions/parts.ts";
import { parseSkill } from "../packages/core/src/skills/parse.ts";

const soup = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 16 }).map((parts) => parts.join(""));

const junk = fc.jsonValue({ maxDepth: 2 });

/** Objects with some of these keys, each holding a likely value or anything at all. */
const loose = (likely: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(
    Object.fromEntries(
      Object.entries(likely).map(([key, value]) => [key, fc.oneof(value, value, junk)]),
    ),
    { requiredKeys: [] },
  );

describe("shell words", () => {
  const pieces = ["a", "é", "-", "=", " ", " ", "\t", "'", '"', "\\", "$", "`", "#", "~", "\n"];

  const literalWords = (text) => {
    const {
      commands: [command, ...others],
      form,
    } = parseShell(text);
    const isLiteral =
      form === "plain" &&
      others.length === 0 &&
      command.words.every((word) => word.form === "literal" && !word.text.startsWith("~"));
    return isLiteral ? command.words.map((word) => word.text) : undefined;
  };

  test.each([
    ["the parser", literalWords],
    ["shellWords", shellWords],
  ])("of %s are the ones that bash passes on", async (_name, split) => {
    const script = soup(...pieces, "' '", '"a"', "\\\\", "$a", "{a,b}", "!")
      .map((words) => `printf '<%s>' first ${words}`)
      .filter((text) => split(text) !== undefined);
    await fc.assert(
      fc.property(script, (text) => {
        const words = split(text)!.slice(2);
        const printed = execFileSync("/bin/bash", ["-c", text], { env: {}, cwd: tmpdir() });
        expect(printed.toString()).toBe(words.map((word) => `<${word}>`).join(""));
      }),
      { numRuns: 200 },
    );
  });

  test("hide no second command in a read, however long", async () => {
    const around = soup(...pieces, ";", "|", "&", ">", "(", "cat ", "*");
    const hidden = fc.constantFrom(";rm x", "|rm x", "\nrm x", "&rm x", ">x", "$(rm x)", "`rm x`");
    await fc.assert(
      fc.property(hidden, around, fc.constantFrom(1, 3000), (command, rest, times) => {
        const script = `cat a${command} ${rest.repeat(times)}`;
        expect(onlyReads(partsOf({ kind: "execute", name: "sh", title: script }, {}, "/"))).toBe(
          false,
        );
      }),
    );
  });
});

describe("reset times", () => {
  const now = fc.integer({ min: Date.UTC(2026, 0), max: Date.UTC(2031, 0) });
  const resetOf = (text, at) => classifyFailure(`Usage limit hit. ${text}`, { now: at }).resetsAt;

  test("a duration is read back", async () => {
    const units = fc.constantFrom(["d", "h", "m"], [" days ", " hours and ", " minutes"]);
    await fc.assert(
      fc.property(now, fc.nat(30), fc.nat(23), fc.nat(59), units, (at, d, h, m, names) => {
        const text = `Try again in ${d}${names[0]}${h}${names[1]}${m}${names[2]}.`;
        expect(resetOf(text, at)).toBe(at + ((d * 24 + h) * 60 + m) * 60_000);
      }),
    );
  });

  test("a date and time is read back in any zone, as Intl prints it", async () => {
    const zone = fc.constantFrom(...Intl.supportedValuesOf("timeZone"));
    const locale = fc.constantFrom("en-US", "en-GB", "de-DE", "fr-FR", "es-ES", "pt-BR", "ko-KR");
    const style = fc.constantFrom("medium", "long");
    const minutes = fc.integer({ min: 61, max: 40_000 });
    await fc.assert(
      fc.property(now, minutes, zone, locale, style, (at, ahead, timeZone, name, dateStyle) => {
        const format = new Intl.DateTimeFormat(name, { timeZone, dateStyle, timeStyle: "short" });
        const printed = format.format(at + ahead * 60_000);
        // Compared as text, because an hour happens twice when clocks go back.
        expect(format.format(resetOf(`Resets ${printed} (${timeZone})`, at) ?? 0)).toBe(printed);
      }),
      { numRuns: 400 },
    );
  });
});

test("whatever lines a ledger holds, its counts are sound and a lost attempt is reported", async () => {
  const now = Date.UTC(2027, 0);
  const sound = JSON.stringify({ ts: now, agent: "a", tokens: 5 });
  const entry = loose({
    type: fc.constantFrom("attempt", "reserve", "release", "hold", "reading", "import", "clear"),
    ts: fc.constant(now),
    agent: fc.constant("a"),
    tokens: fc.oneof(fc.nat(), fc.double()),
    id: fc.constant("1"),
    until: fc.double(),
  }).map((fields) => JSON.stringify(fields));
  const cut = fc.integer({ min: 1, max: sound.length - 1 }).map((end) => sound.slice(0, end));
  await fc.assert(
    fc.asyncProperty(fc.array(fc.oneof(entry, fc.json())), cut, async (lines, torn) => {
      const store = memoryStore();
      await store.append([...lines, torn, sound]);
      const ledger = new Ledger({ store, now: () => now });
      const [{ usedTokens }] = await ledger.snapshots([{ agent: "a" }]);
      expect(usedTokens).toBeGreaterThanOrEqual(5);
      expect(usedTokens).toBeLessThan(Number.MAX_SAFE_INTEGER);
      expect(ledger.warnings).toHaveLength(1);
      expect(await ledger.attempts({ limit: 99 })).not.toEqual([]);
    }),
    { numRuns: 300 },
  );
});

test("front matter gives a skill with its whole prompt, or says what to change", async () => {
  const keys = ["name: ", "description: ", "agents: ", "timeoutSeconds: ", "metadata:\n  "];
  const marks = [
    "\n",
    "\r\n",
    "\n",
    "a",
    "7",
    "[",
    "]",
    "{",
    "}",
    ": ",
    "'",
    "&a ",
    "*a",
    "!!",
    "|",
  ];
  const front = fc.tuple(fc.constantFrom("", "description: d\n"), soup(...keys, ...marks));
  await fc.assert(
    fc.asyncProperty(front, async (parts) => {
      const outcome = await parseSkill(`---\n${parts.join("")}\n---\nOne\n---\nTwo`, "skill").then(
        ({ template }) => template,
        ({ message }) => message,
      );
      expect(outcome).toMatch(
        /^(One\n---\nTwo$|its front matter is not YAML: |(name|description|agents|timeoutSeconds): )/,
      );
    }),
    { numRuns: 500 },
  );
});

test("a config loads, or its error names the file", async () => {
  const text = fc.oneof(soup("a", " ", "/", "~", '"', "\0", "..", "a".repeat(300)), fc.string());
  const agent = loose({ command: text, binary: text, args: fc.array(text), limits: junk });
  const server = loose({ name: text, command: text, env: fc.array(loose({ name: text })) });
  const config = loose({
    agents: fc.dictionary(fc.constantFrom("a", "A ", "__proto__"), agent),
    mcpServers: fc.array(server, { maxLength: 2 }),
    ledgerPath: text,
    timeout: fc.nat(),
  });
  const sane = fc.record({ agents: fc.record({ a: fc.record({ command: text }) }) });
  const file = fc.oneof(
    fc.oneof(config, sane, junk).map((value) => JSON.stringify(value)),
    soup("{", "}", "[", '"a"', ":", ",", "//", "/*", "\n", "1"),
  );
  const problemOf = (content) => {
    try {
      parseConfig("/dev/null/config.json", content, { HOME: "/dev/null" });
      return "none";
    } catch ({ code, message }: any) {
      return `${code} ${message}`;
    }
  };
  await fc.assert(
    fc.property(file, (content) => {
      expect(problemOf(content)).toMatch(/^(none$|INVALID_CONFIG \/dev\/null\/config\.json:)/);
    }),
    { numRuns: 500 },
  );
});

test("JSON-RPC replies find their requests through any noise, however the stream is cut", async () => {
  const frame = loose({ method: fc.string(), params: junk, error: junk, id: fc.string() }).filter(
    ({ id }) => typeof id !== "number",
  );
  const noise = fc.array(fc.oneof(frame, junk).map((value) => JSON.stringify(value)));
  const order = fc.shuffledSubarray([1, 2, 3], { minLength: 3 });
  const size = fc.integer({ min: 1, max: 50 });
  await fc.assert(
    fc.asyncProperty(noise, order, size, async (lines, ids, length) => {
      let receive;
      const process = Object.assign(new EventEmitter(), {
        send: JSON.stringify,
        diagnose() {},
        onMessage: (listener) => (receive = listener),
      });
      const handlers = { onRequest: () => Promise.reject(new Error("No.")), onNotification() {} };
      const peer = new RpcPeer(process as never, handlers);
      const replies = Promise.all([1, 2, 3].map(() => peer.request("ask")));

      const answers = ids.flatMap((id) => [...lines, JSON.stringify({ id, result: `é\n${id}` })]);
      const stream = `${answers.join("\r\n")}\n`;
      const push = splitLines((line) => receive(parseJsonObject(line) ?? {}));
      for (let at = 0; at < stream.length; at += length) push(stream.slice(at, at + length));
      expect(await replies).toEqual(["é\n1", "é\n2", "é\n3"]);
    }),
  );
});
