// What users install, as setup.ts has installed it.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, onTestFinished, test } from "vitest";

import { codexDialect } from "../support/models/codex.ts";
import { startProgram } from "../support/program.ts";
import { CLI_FOLDER, createSandbox } from "../support/sandbox.ts";

const ROOT = join(import.meta.dirname, "../..");
const installed = (...path) => join(process.env.INSTALLS, ...path);
const read = (...path) => readFileSync(installed(...path), "utf8");

/** A user with a Codex login, and no other agent switched on. */
async function newUser() {
  const sandbox = await createSandbox([codexDialect()]);
  onTestFinished(() => sandbox.close());
  const off = { enabled: false };
  const config = { agents: { claude: off, gemini: off, opencode: off } };
  writeFileSync(join(sandbox.home, "config.json"), JSON.stringify(config));
  const options = {
    cwd: sandbox.project(),
    env: { ...sandbox.env, STITCHWORK_HOME: sandbox.home },
  };
  return (command, ...args) => startProgram(command, args, options);
}

function tool(name, args, cwd = ROOT) {
  return startProgram(join(ROOT, "node_modules/.bin", name), args, { cwd }).finished();
}

/** Compiles a program as a strict project would, with the packages' declarations checked too. */
async function compile(install, file, { skipLibCheck = false } = {}) {
  const compilerOptions = {
    strict: true,
    skipLibCheck,
    module: "nodenext",
    types: ["node"],
  };
  const project = { compilerOptions: { ...compilerOptions, target: "es2024" }, files: [file] };
  writeFileSync(installed(install, "tsconfig.json"), JSON.stringify(project));
  await tool("tsc", [], installed(install));
  return installed(install, file.replace(/\.ts$/, ".js"));
}

function compileExample(install, file) {
  cpSync(join(ROOT, "examples", file), installed(install, file));
  return compile(install, file);
}

async function expectPage(program) {
  const [address] = await program.printed(/http:\/\/\S+token=[\w-]+/);
  const headers = { authorization: `Bearer ${new URL(address).searchParams.get("token")}` };
  const base = address.replace(/\/?\?.*/, "");
  expect(await (await fetch(base, { headers })).text()).toMatch(/<script type="module">.{1000}/s);
  expect(await (await fetch(`${base}/api/v1/providers`, { headers })).text()).toContain("codex");
}

describe.each([
  ["tarball-local", "node_modules/.bin"],
  ["tarball-global", "bin"],
  ["git-local", "node_modules/.bin"],
  ["git-global", "bin"],
])("the command, from %s", (install, bin) => {
  const stitchwork = installed(install, bin, "stitchwork");

  test("run", async () => {
    const start = await newUser();
    expect(await start(stitchwork, "run", "Hello").finished()).toBe("codex says: Hello\n");
  });

  test("demo", async () => {
    const start = await newUser();
    expect(await start(stitchwork, "demo").finished()).toContain("OpenCode finishes the job");
  });

  test("lab --demo", async () => {
    const start = await newUser();
    await expectPage(start(stitchwork, "lab", "--demo", "--port", "0"));
  });
});

test.each(["tarball-local", "git-local"])(
  "the SDK from %s type-checks and runs",
  async (install) => {
    const start = await newUser();
    const program = await compileExample(install, "embed.ts");
    expect(await start(process.execPath, program).finished()).toContain("codex used 120 tokens");
  },
);

test("the umbrella does not bring the AI SDK", () => {
  expect(readdirSync(installed("tarball-local/node_modules"))).not.toContain("@ai-sdk");
});

test("a plain program loads none of the doors, and no HTTP stack", async () => {
  const source = `
    import { readFileSync } from "node:fs";
    import { registerHooks } from "node:module";

    registerHooks({
      load(url, context, next) {
        const isOurs = /stitchwork.dist/.test(url);
        console.log(isOurs ? readFileSync(new URL(url), "utf8").match(/^.. packages.*/gm)?.join() : url);
        return next(url, context);
      },
    });
    const { createGateway } = await import("stitchwork");
    await createGateway().run({ prompt: "Hello" });`;
  writeFileSync(installed("tarball-local", "plain.mjs"), source);
  const start = await newUser();
  const loaded = await start(process.execPath, installed("tarball-local", "plain.mjs")).finished();
  expect(loaded).toContain("packages/core/src/gateway.ts");
  expect(loaded).not.toMatch(
    /packages.(ai-sdk|acp-agent|otel|mcp|server)|tool-server|node:http|opentelemetry|contextprotocol/,
  );
});

test("stitchwork/acp-agent and the command answer an editor", async () => {
  const program = await compileExample("tarball-local", "acp-agent.ts");
  const start = await newUser();
  const acpx = join(CLI_FOLDER, "acpx");
  for (const agent of [`node ${program}`, `${installed("tarball-global/bin/stitchwork")} acp`]) {
    const run = start(acpx, "--agent", agent, "--format", "quiet", "exec", "Hello");
    expect(await run.finished()).toBe("codex says: Hello\n");
  }
});

test("core and one adapter run alone, with no MCP, HTTP or CLI library", async () => {
  const source = `
    import { codex } from "@stitchwork/adapter-codex";
    import { createGateway } from "@stitchwork/core";

    await using gateway = createGateway({ adapters: [codex()] });
    console.log((await gateway.run({ prompt: "Hello" })).output);`;
  writeFileSync(installed("core-alone", "alone.ts"), source);
  const program = await compile("core-alone", "alone.ts");
  const start = await newUser();
  expect(await start(process.execPath, program).finished()).toBe("codex says: Hello\n");

  const present = Object.keys(JSON.parse(read("core-alone/package-lock.json")).packages);
  expect(present).toContain("node_modules/@stitchwork/core");
  expect(present.join()).not.toMatch(/modelcontextprotocol|hono|preact|commander|redis/);
});

describe("the umbrella beside the other packages, each with its own copy of core", () => {
  test("their types fit together", async () => {
    const source = `
      import { claude } from "@stitchwork/adapter-claude";
      import { loadConfig } from "@stitchwork/config";
      import { Ledger, Router } from "@stitchwork/core";
      import { createMcpServer } from "@stitchwork/mcp";
      import { createHttpApp } from "@stitchwork/server";
      import { createGateway } from "stitchwork";
      import * as bundled from "stitchwork/mcp";
      import { fakeAdapter } from "stitchwork/testing";

      const adapters = [claude(), fakeAdapter()];
      const parts = { adapters, ledger: new Ledger({}), router: new Router() };
      await using gateway = createGateway({ ...loadConfig(), ...parts, agents: {} });
      createMcpServer(gateway);
      bundled.createMcpServer(gateway);
      createHttpApp(gateway);
      console.log((await gateway.run({ agent: "fake", prompt: "Hello" })).output);`;
    writeFileSync(installed("everything", "mixed.ts"), source);
    const program = await compile("everything", "mixed.ts");
    const start = await newUser();
    expect(await start(process.execPath, program).finished()).toBe("Hello\n");
  });

  test("both providers are models for the AI SDK", async () => {
    const source = `
      import { createStitchwork } from "@stitchwork/ai-sdk";
      import { generateText } from "ai";
      import { createGateway } from "stitchwork";
      import { stitchwork } from "stitchwork/ai-sdk";

      for (const provider of [stitchwork, createStitchwork({ gateway: createGateway })]) {
        console.log((await generateText({ model: provider("auto"), prompt: "Hello" })).text);
      }`;
    writeFileSync(installed("everything", "provider.ts"), source);
    // The AI SDK's declarations name types that it does not install.
    const program = await compile("everything", "provider.ts", { skipLibCheck: true });
    const start = await newUser();
    expect(await start(process.execPath, program).finished()).toBe("codex says: Hello\n".repeat(2));
  });

  test("stitchwork/server serves the lab", async () => {
    const program = await compileExample("everything", "mount.ts");
    const start = await newUser();
    await expectPage(start("env", "PORT=0", process.execPath, program));
  });

  test("the command loads a third party's adapter", async () => {
    const config = installed("everything", "adapter.json");
    const agents = { "codex-exec": { adapter: "stitchwork-adapter-codex-exec" } };
    writeFileSync(config, JSON.stringify({ agents }));
    const start = await newUser();
    const stitchwork = installed("tarball-global/bin/stitchwork");
    const run = start(stitchwork, "--config", config, "run", "--agent", "codex-exec", "Hello");
    expect(await run.finished()).toBe("codex says: Hello\n");
  });
});

describe.each(readdirSync(installed("tarballs")))("%s", (file) => {
  const tarball = installed("tarballs", file);
  const name = file.replace(/-\d.*/, "").replace("stitchwork-", "@stitchwork/");

  test("passes publint", async () => {
    expect(await tool("publint", ["--strict", tarball])).toContain("All good");
  });

  test("passes attw", async () => {
    // It also exits with 0 for a package that has no types at all.
    expect(await tool("attw", ["--profile", "esm-only", tarball])).toContain("node16 (from ESM)");
  });

  test("has a README and the licence", () => {
    const folder = join("everything/node_modules", name);
    expect(existsSync(installed(folder, "README.md"))).toBe(true);
    expect(read(folder, "LICENSE")).toBe(readFileSync(join(ROOT, "LICENSE"), "utf8"));
  });
});

test.each([
  ["stitchwork/dist", ["commander", "zod", "hono", "@modelcontextprotocol/server", "preact"]],
  ["@stitchwork/server/dist", ["preact", "marked"]],
])("%s carries the licences of what it bundles", (folder, libraries) => {
  const notices = read("everything/node_modules", folder, "THIRD-PARTY-NOTICES.txt").split(
    "-----\n\n",
  );
  for (const library of libraries) {
    expect(notices.find((notice) => notice.startsWith(`${library} `))).toMatch(/copyright/i);
  }
});
