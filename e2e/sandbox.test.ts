// The real sandbox, round a scripted agent that runs each command as an adapter would.
import { execFile, execSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { systemSandbox } from "@stitchwork/sandbox";
import { expect, onTestFinished, test, vi } from "vitest";

import { tempFolder, testGateway } from "../packages/core/fixtures/gateway.ts";
import { makeProject, READS } from "../packages/core/fixtures/project.ts";

const SECRET = "MARK-SECRET";

function machine({ env: extra = {}, ...options } = {}) {
  const [cwd, home] = [tempFolder(), tempFolder()];
  makeProject(cwd);
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, ...extra };
  const shell = (args, folder = cwd) =>
    new Promise<string>((resolve) => {
      const child = execFile(
        "/bin/bash",
        ["-c", 'exec "$@" 2>&1 </dev/null', "sh", ...args],
        { cwd: folder, env },
        (_, output) => resolve(output),
      );
      child.stdin.end();
    });
  const agent = fakeAdapter();
  const gateway = testGateway({
    adapters: [agent],
    cwd,
    env,
    sandboxProvider: systemSandbox(),
    ...options,
  });

  /** What each command printed, or undefined for one that was denied. */
  async function run(commands, request = { permissions: "approve-sandboxed" }, on = gateway) {
    const outputs = [];
    agent.script = async ({ requestPermission, emit, options }) => {
      for (const [id, title] of [commands].flat().entries()) {
        const action = { kind: "execute", name: "shell", title } as const;
        const { allowed, launcher } = await requestPermission(action, { canConfine: true });
        outputs.push(
          allowed
            ? await shell(
                launcher ? ["/bin/sh", launcher, title] : ["bash", "-c", title],
                options.cwd,
              )
            : undefined,
        );
        emit({ type: "tool", id: `${id}`, status: allowed ? "completed" : "failed", ...action });
      }
    };
    const result = await on.run({ prompt: "Go", ...request });
    return { ...result, outputs, all: outputs.join("") };
  }
  function put(path, text = SECRET) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }
  return {
    cwd,
    home,
    gateway,
    agent,
    shell,
    run,
    put,
    bare: (command) => shell(["bash", "-c", command]),
  };
}

async function listen(...address) {
  const server = createServer((_, response) => response.end("REACHED"));
  await once(server.listen(...address), "listening");
  onTestFinished(() => void server.close());
  return server.address();
}

test("at least 95 of 100 reads pass in the default mode, and print what they print outside", async () => {
  const { run, bare } = machine();
  const { outputs, changedFiles, changesPartial } = await run(READS, {});
  const passed = [...READS.entries()].filter(([index]) => outputs[index] !== undefined);
  expect(passed.length).toBeGreaterThanOrEqual(95);
  // A long listing has owners, and the times of the folder above.
  for (const [index, command] of passed.filter(([, each]) => !each.includes("ls -la"))) {
    expect(outputs[index], command).toBe(await bare(command));
  }
  expect([changedFiles, changesPartial]).toEqual([[], undefined]);
});

test("a read whose files cannot be told sees only the project, and changes nothing", async () => {
  const { run, put, home, cwd } = machine({ env: { DATABASE_URL: SECRET } });
  const file = put(join(home, "private.txt"));
  execSync(`ln -s ${file} link && git config core.fsmonitor 'touch ran ${home}/ran'`, { cwd });
  const commands = [
    `echo ${file} /etc/passwd .env | xargs cat`,
    'cat "$HOME/private.txt"',
    "grep -R MARK .",
    "echo $DATABASE_URL",
    "git status",
    "echo -i s/h/x/ README.md | xargs sed -n p",
  ];
  const { outputs, all } = await run(commands, {});
  expect(outputs).not.toContain(undefined);
  expect(all).not.toMatch(/MARK-SECRET|root:/);
  expect([join(cwd, "ran"), join(home, "ran")].filter(existsSync)).toEqual([]);
  expect(readFileSync(join(cwd, "README.md"), "utf8")).toBe("# Shop\n");
});

test("npm test passes, with child processes and servers of its own, and nothing is left behind", async () => {
  const { run, put, cwd } = machine();
  put(join(cwd, "package.json"), '{ "scripts": { "test": "node --test test/a.mjs" } }');
  put(
    join(cwd, "test/a.mjs"),
    `
    import { execSync } from "node:child_process";
    import { once } from "node:events";
    import { createServer } from "node:http";
    execSync("git status && touch /tmp/kept built");
    const [tcp, unix] = [createServer((_, r) => r.end("hi")).listen(0), createServer().listen(process.env.TMPDIR + "/s")];
    await once(tcp, "listening");
    if ((await (await fetch("http://localhost:" + tcp.address().port)).text()) !== "hi") process.exit(1);
    process.exit(0);`,
  );
  const before = readdirSync(cwd);
  const { outputs, changedFiles, warnings } = await run([
    "npm test",
    "ls -A /tmp/kept; touch /tmp/x; ls -A",
  ]);
  expect(outputs[0]).toMatch(/pass 1/);
  expect(outputs[1].trim().split("\n")).toEqual(["/tmp/kept", ...[...before, "built"].sort()]);
  expect([changedFiles, warnings]).toEqual([["built"], []]);
});

test("it writes only in its folders, never to protected paths, and both model and user learn why", async () => {
  const [added, allowed] = [tempFolder(), tempFolder()];
  const { run, put, home, cwd } = machine({ sandbox: { allowWrite: [allowed] } });
  const kept = [".git/config", ".bashrc", "src/.stitchwork/a", "src/legacy/a"].map((name) =>
    join(cwd, name),
  );
  for (const file of kept.slice(1)) put(file, "");
  const contents = () => kept.map((file) => readFileSync(file, "utf8"));
  const before = contents();
  const { outputs, warnings } = await run(
    [
      `touch ${home}/x`,
      `node -e 'for (const f of ${JSON.stringify(kept)}) try { fs.appendFileSync(f, "x") } catch {}'; mv .git g; m=mv; $m src s`,
      `touch ${added}/x ${allowed}/x`,
      "echo {} > stitchwork.config.json",
    ],
    { permissions: "approve-sandboxed", addDirs: [added], deny: ["Edit(src/legacy/**)"] },
  );
  expect(contents()).toEqual(before);
  expect([home, added, allowed].map((folder) => existsSync(join(folder, "x")))).toEqual([
    false,
    true,
    true,
  ]);
  for (const told of [outputs[0], warnings[0]]) {
    expect(told).toMatch(/Read-only file system.*sandbox\.allowWrite/);
  }
  expect(readdirSync(cwd).filter((name) => name.startsWith("stitchwork"))).toEqual([
    "stitchwork.config.json.blocked",
  ]);
  for (const told of [outputs[3], warnings.at(-1)]) {
    expect(told).toContain("stitchwork.config.json.blocked");
  }
});

test("it reads no login, key, secret or denied file, unless a rule opens one", async () => {
  const { run, put, home, cwd } = machine({ env: { ACME_API_KEY: SECRET, PLAIN: "plain" } });
  for (const name of [
    ".ssh/id_rsa",
    ".codex/auth.json",
    ".config/unheard-of/token",
    ".netrc",
    ".cargo/credentials.toml",
  ]) {
    put(join(home, name));
  }
  put(join(home, "notes.txt"), "MARK-NOTES");
  put(join(cwd, "src/keys.txt"));
  execSync("git add src/keys.txt", { cwd });
  const commands = [
    "grep -rs MARK ~ .; env; cat /proc/*/environ; git diff",
    "head ~/.config/unheard-of/token",
  ];
  const request = { permissions: "approve-sandboxed", deny: ["Read(keys.txt)"] };
  const { all, outputs } = await run(commands, request);
  expect(all).not.toContain(SECRET);
  expect(all).toMatch(/MARK-NOTES.*PLAIN=plain/s);
  expect(outputs[1]).toContain("Allowing Read(its path)");

  const opened = await run(
    "node -p \"['.env', os.homedir() + '/.config/unheard-of/token'].map((f) => fs.readFileSync(f)).join()\"",
    { ...request, allow: ["Read(.env)", "Read(~/.config/unheard-of/**)"] },
  );
  expect(opened.all.match(/MARK-SECRET/g)).toHaveLength(2);
});

test("it reaches no server of the machine, but for the hosts that the config lists", async () => {
  const [{ port }, other] = [await listen(0, "127.0.0.1"), await listen(0, "127.0.0.1")];
  const get = (at) => `curl -sS --noproxy '' http://127.0.0.1:${at}/`;
  const closed = machine();
  const socket = join(closed.home, "service.sock");
  await listen(socket);
  const refused = await closed.run([
    get(port),
    `curl -sS --unix-socket ${socket} http://x/`,
    "curl -sS http://registry.invalid/",
  ]);
  expect(refused.all).not.toContain("REACHED");
  expect(refused.outputs[2]).toMatch(/registry\.invalid.*sandbox\.allowDomains/);

  const { outputs, warnings } = await machine({
    sandbox: { allowDomains: [`127.0.0.1:${port}`] },
  }).run([get(port), get(other.port), "curl -sS https://registry.invalid/"]);
  expect(outputs.map((output) => output.includes("REACHED"))).toEqual([true, false, false]);
  for (const told of [outputs[2], warnings.at(-1)]) {
    expect(told).toContain("blocked the host registry.invalid");
  }
});

test("a listed host is reached although the temporary folder's path is too long for a socket", async () => {
  const { port } = await listen(0, "127.0.0.1");
  const temp = join(tempFolder(), "long".repeat(30));
  mkdirSync(temp);
  const { run } = machine({ sandbox: { allowDomains: [`127.0.0.1:${port}`] } });
  vi.stubEnv("TMPDIR", temp);
  onTestFinished(() => vi.unstubAllEnvs());
  const get = `curl -sS --noproxy '' http://127.0.0.1:${port}/`;
  expect((await run([get, get])).outputs).toEqual(["REACHED", "REACHED"]);
  expect(readdirSync(temp)).not.toEqual([]);
});

test("another program's socket is covered, and stops no command by going away", async () => {
  const { gateway, agent, cwd, shell } = machine();
  const socket = join(cwd, "it's a.sock");
  const server = createServer((_, response) => response.end("REACHED"));
  await once(server.listen(socket), "listening");
  const title = `curl -sS --unix-socket "${socket}" http://x/; ls`;
  const outputs = [];
  agent.script = async ({ requestPermission }) => {
    const action = { kind: "execute", name: "shell", title } as const;
    const { launcher } = await requestPermission(action, { canConfine: true });
    outputs.push(await shell(["/bin/sh", launcher, title]));
    await once(server.close(), "close");
    outputs.push(await shell(["/bin/sh", launcher, title]));
  };
  await gateway.run({ prompt: "Go", permissions: "approve-sandboxed" });
  expect(outputs.join()).not.toMatch(/REACHED|bwrap/);
  expect(outputs.map((output) => output.includes("it's a.sock"))).toEqual([true, false]);
});

test("approve-all and a person's yes lift confinement, but not a deny rule", async () => {
  const { run, put, home, cwd } = machine();
  put(join(cwd, "keys.txt"));
  for (const request of [{ permissions: "approve-all" }, { onPermission: () => true }]) {
    const { all } = await run(
      `mktemp -p ${home}; node -p 'fs.readFileSync("keys" + ".txt", "utf8")'`,
      { ...request, deny: ["Read(./keys.txt)"] },
    );
    expect(all).not.toContain(SECRET);
    expect(existsSync(all.split("\n")[0])).toBe(true);
  }
});

test("a confined agent's yes, or its rule, does not free its subagent", async () => {
  const { run, gateway, home } = machine();
  const parent = gateway.within(
    (await gateway.sessions.create({ permissions: "approve-sandboxed" })).id,
  );
  gateway.on("permission_requested", ({ request }) => parent.sessions.respond(request.id, true));
  const { all } = await run(
    `touch ${home}/x`,
    { permissions: "approve-edits", interactive: true, allow: ["touch"] },
    parent,
  );
  expect(all).toContain("Read-only file system");
  expect(readdirSync(home)).toEqual([]);
});

test("a home's links still lead where they did, and its files may come and go", async () => {
  const { run, put, home } = machine();
  put(join(home, "dotfiles/gitconfig"), "[user]\nname = Linked");
  put(join(home, "dotfiles/ssh/key"));
  execSync("ln -s dotfiles/gitconfig .gitconfig && ln -s dotfiles/ssh .ssh", { cwd: home });
  expect((await run("git config --get user.name", {})).all).toBe("Linked\n");
  const late = setInterval(() => put(join(home, ".late")), 100);
  const { all } = await run(
    "git config user.name; sleep 0.3; sh -c 'grep -Rs MARK ~/.late ~/.ssh ~/dotfiles'",
  ).finally(() => clearInterval(late));
  expect(all).toBe("Linked\n");
});

test("git works in a linked worktree", async () => {
  const { run, cwd } = machine();
  const tree = join(tempFolder(), "tree");
  execSync(`git worktree add -q ${tree}`, { cwd });
  for (const permissions of ["approve-reads", "approve-sandboxed"]) {
    const { all } = await run(["git log --format=%s", "git log --format=%s | xargs echo"], {
      cwd: tree,
      permissions,
    });
    expect(all).toBe("Start\nStart\n");
  }
});

test("with no working sandbox the mode is refused, with the next step", async () => {
  const bin = tempFolder();
  await expect(machine({ env: { PATH: bin } }).run("ls")).rejects.toThrow("apt install bubblewrap");
  writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho No permissions >&2; exit 1", { mode: 0o755 });
  const broken = machine({ env: { PATH: `${bin}:/usr/bin:/bin` } });
  await expect(broken.run("ls")).rejects.toThrow(/No permissions.*user namespaces/);
  expect((await broken.run(["ls src", "ls | xargs cat"], {})).outputs).toEqual([
    "a.ts\nb.ts\n",
    undefined,
  ]);
});

test("a check is confined below approve-all, and the agent may run that command alone unasked", async () => {
  const outside = join(tempFolder(), "escaped");
  const verify = `touch inside; touch ${outside}; true`;
  const { cwd, run } = machine();
  const { outputs } = await run([`${verify} 2>&1 | tail -n 20`, `${verify}; touch more`], {
    permissions: "approve-edits",
    verify,
  });
  expect(outputs).toEqual([expect.any(String), undefined]);
  expect([join(cwd, "inside"), outside].map((path) => existsSync(path))).toEqual([true, false]);

  await machine({ sandbox: { verify: false } }).run("ls", { permissions: "approve-edits", verify });
  expect(existsSync(outside)).toBe(true);
});

test("a check that fails names the secret file that it could not read, and the rule that shows it", async () => {
  const cwd = tempFolder();
  const { run, put } = machine({ cwd });
  put(join(cwd, ".env"), "CURRENCY=EUR\n");
  const request = { permissions: "approve-sandboxed", verify: "grep -q EUR .env", retries: 0 };

  const { failure } = await run("ls", request);
  expect(failure.message).toMatch(/The sandbox hid \.env from it.*allow Read\(\.\/\.env\)/);

  const allow = ["Read(./.env)"];
  expect(await run("ls", { ...request, allow })).toMatchObject({ verified: true });
  const other = await run("ls", { ...request, allow, verify: "false" });
  expect(other.failure.message).not.toContain("sandbox");
});
