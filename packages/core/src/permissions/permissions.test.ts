import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { asks, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/index.ts";

const SHELL = { kind: "execute", name: "sh", title: "git status" } as const;
const EDIT = { paths: ["notes.txt"] };

function gatewayAsking(action, options = {}) {
  const agent = fakeAdapter({
    script: asks(action),
    projectConfig: [".vendor/settings.json", ".github/hooks"],
  });
  return Object.assign(testGateway({ adapters: [agent], ...options }), { agent });
}

const answer = async (gateway, request = {}) =>
  (await gateway.run({ prompt: "Go", ...request })).output;

describe("modes", () => {
  test.each([
    [{ kind: "read", paths: ["notes.txt"] }, "approve-reads"],
    [{ kind: "read", paths: ["/etc/passwd"] }, "approve-all"],
    [{ kind: "read", mcpServer: "docs" }, "approve-all"],
    [{ paths: ["new/folder/notes.txt"] }, "approve-edits"],
    [{ kind: "move", paths: ["a", "../b"] }, "approve-all"],
    [{ paths: [] }, "approve-all"],
    [{ paths: ["~/notes.txt"] }, "approve-all"],
    [{ paths: [".git/hooks/pre-commit"] }, "approve-all"],
    [{ paths: ["sub/.GIT/config"] }, "approve-all"],
    [{ paths: [".github/hooks/start.json"] }, "approve-all"],
    [{ kind: "move", paths: ["new", ".github"] }, "approve-all"],
    [{ paths: [".github/CONTRIBUTING.md"] }, "approve-edits"],
    [{ paths: [".vendor/hooks.json"] }, "approve-all"],
    [{ paths: ["Stitchwork.config.json"] }, "approve-all"],
    [{ paths: ["state/trust.json"] }, "approve-all"],
    [{ kind: "delete", paths: ["."] }, "approve-all"],
    [{ paths: ["outside/notes.txt"] }, "approve-all"],
    [{ paths: ["outside/../notes.txt"] }, "approve-all"],
    [{ paths: ["dangling"] }, "approve-all"],
    [{ paths: ["loop"] }, "approve-all"],
    [{ paths: ["hooks/pre-commit"] }, "approve-all"],
    [{ kind: "fetch" }, "approve-all"],
    [SHELL, "approve-all"],
  ])("%o takes %s", async (action, needed) => {
    const [cwd, elsewhere] = [tempFolder(), tempFolder()];
    symlinkSync(elsewhere, join(cwd, "outside"));
    symlinkSync(join(elsewhere, "missing"), join(cwd, "dangling"));
    symlinkSync("loop", join(cwd, "loop"));
    symlinkSync(".git/hooks", join(cwd, "hooks"));
    const gateway = gatewayAsking(action, { cwd, protectedPaths: [join(cwd, "state")] });

    const modes = ["deny-all", "approve-reads", "approve-edits", "approve-all"];
    const answers = await Promise.all(modes.map((permissions) => answer(gateway, { permissions })));
    expect(modes[answers.indexOf("allowed")]).toBe(needed);
  });

  test("with nobody to ask, a denial names the mode that would allow it", async () => {
    const result = await gatewayAsking(EDIT).run({ prompt: "Go" });
    expect(result).toMatchObject({
      ok: true,
      denied: [{ by: "unattended", paths: ["notes.txt"] }],
    });
    expect(result.denied[0].message).toContain("approve-edits");
  });

  test("or fails the turn, if the user wants that", async () => {
    const gateway = gatewayAsking(EDIT, { nonInteractivePermissions: "fail" });
    expect((await gateway.run({ prompt: "Go" })).failure.kind).toBe("permission");
  });

  test("deny-all asks nobody", async () => {
    const onPermission = vi.fn(() => true);
    expect(await answer(gatewayAsking(EDIT), { permissions: "deny-all", onPermission })).toBe(
      "denied",
    );
    expect(onPermission).not.toHaveBeenCalled();
  });
});

describe("asking the caller", () => {
  test.each([
    [true, "allowed"],
    ["reject_once", "denied"],
    ["yes please", "denied"],
    [undefined, "denied"],
  ])("%s means %s", async (decision, expected) => {
    expect(await answer(gatewayAsking(EDIT), { onPermission: () => decision })).toBe(expected);
  });

  test("a handler that throws denies, and the result says why", async () => {
    const onPermission = () => Promise.reject(new Error("no terminal"));
    const result = await gatewayAsking(EDIT).run({ prompt: "Go", onPermission });
    expect([result.output, result.warnings[0]]).toEqual([
      "denied",
      expect.stringContaining("no terminal"),
    ]);
  });

  test("always lasts for one session, and for one command", async () => {
    const onPermission = vi.fn(() => "allow_always");
    const gateway = gatewayAsking(SHELL, { onPermission });
    const session = await gateway.sessions.create();
    await session.send("One").result;
    await session.send("Two").result;
    expect(onPermission).toHaveBeenCalledTimes(1);
    await gateway.run({ prompt: "Go" });
    gateway.agent.script = asks({ ...SHELL, title: "rm -rf ." });
    await session.send("Three").result;
    expect(onPermission).toHaveBeenCalledTimes(3);
  });

  test("a grant is listed, and once it is taken back the agent has to ask again", async () => {
    const onPermission = vi.fn(() => "allow_always");
    const session = await gatewayAsking(SHELL, { onPermission }).sessions.create();
    await session.send("One").result;
    const [grant] = session.grants();
    expect(grant).toMatchObject({ title: SHELL.title, covers: "this exact command" });
    expect([session.revoke(grant.id), session.revoke(grant.id)]).toEqual([true, false]);
    expect(session.grants()).toEqual([]);
    await session.send("Two").result;
    expect(onPermission).toHaveBeenCalledTimes(2);
  });

  test("an interactive session waits for respond", async () => {
    const { sessions } = gatewayAsking(EDIT);
    const session = await sessions.create({ interactive: true });
    const turn = session.send("Go");
    const { permission } = (await sessions.wait([turn.id], { mode: "all" })).ready[0];
    expect([turn.info.state, session.info.state]).toEqual([
      "waiting_permission",
      "waiting_permission",
    ]);
    expect(sessions.permissions()).toEqual([permission]);

    sessions.respond(permission.id, "allow_once");
    expect((await turn.result).output).toBe("allowed");
    expect(() => sessions.respond(permission.id, true)).toThrow("already resolved");
  });

  test("a request expires, and the turn goes on", async () => {
    const gateway = gatewayAsking(EDIT, { permissionTimeoutSeconds: 0.02 });
    expect((await gateway.run({ prompt: "Go", interactive: true })).denied[0].by).toBe("expired");
  });

  test("cancelling withdraws the request", async () => {
    const stop = new AbortController();
    let withdrawn;
    const onPermission = (_request, { signal }) => {
      withdrawn = signal;
      stop.abort();
      return new Promise(() => {});
    };
    const result = await gatewayAsking(EDIT).run({
      prompt: "Go",
      onPermission,
      signal: stop.signal,
    });
    expect([result.failure.kind, result.denied, withdrawn.aborted]).toEqual([
      "cancelled",
      [],
      true,
    ]);
  });

  test("a question gets its answer, or none at once", async () => {
    const script = async (turn) =>
      String(await turn.askUser([{ question: "Tabs?", options: ["Yes"] }]));
    const gateway = testGateway({ adapters: [fakeAdapter({ script })] });
    expect(await answer(gateway)).toBe("undefined");
    const onPermission = ({ questions }) => ({ answers: [questions[0].options] });
    expect(await answer(gateway, { onPermission })).toBe("Yes");
  });
});

test("an edit is shown by its relative path, unless that would hide its folder", async () => {
  const cwd = tempFolder();
  const file = join(cwd, "sub", "a.txt");
  mkdirSync(join(cwd, "sub"));
  const shown = async (action, request = {}) => {
    const onPermission = vi.fn(() => false);
    const gateway = gatewayAsking({ title: `Write ${file}`, paths: [file], ...action }, { cwd });
    const { denied } = await gateway.run({ prompt: "Go", onPermission, ...request });
    const [[{ title, paths }]] = onPermission.mock.calls;
    expect(denied).toMatchObject([{ title, paths }]);
    return [title, ...paths];
  };

  const short = join("sub", "a.txt");
  expect(await shown({})).toEqual([`Write ${short}`, short]);
  expect(await shown({}, { cwd: "sub" })).toEqual([`Write ${file}`, file]);
  expect(await shown({ kind: "execute" })).toEqual([`Write ${file}`, file]);
});

describe("a policy", () => {
  test.each([
    [{ autoApprove: ["GIT"] }, SHELL, "approve-reads", "allowed"],
    [{ autoApprove: ["git"] }, { ...SHELL, title: "git log; rm x" }, "approve-reads", "denied"],
    [{ autoApprove: ["*"], autoDeny: ["execute"] }, SHELL, "approve-all", "denied"],
    [{ escalate: ["sh"] }, SHELL, "approve-all", "denied"],
    [{ defaultAction: "deny" }, EDIT, "approve-all", "denied"],
  ])("%o comes before the mode", async (permissionPolicy, action, permissions, expected) => {
    expect(await answer(gatewayAsking(action, { permissionPolicy }), { permissions })).toBe(
      expected,
    );
  });
});

describe("ceilings", () => {
  test("a caller that is an agent stays within maxPermissions, by mode or by policy", async () => {
    const gateway = gatewayAsking(SHELL, { callerIsAgent: true });
    await expect(answer(gateway, { permissions: "approve-all" })).rejects.toThrow("maxPermissions");
    await expect(answer(gateway, { mcpServers: [{ name: "x", command: "x" }] })).rejects.toThrow(
      "maxPermissions",
    );
    const isolation = { permissionPolicy: { autoApprove: ["*"] } };
    expect(await answer(gateway, { isolation })).toBe("denied");
    expect(await answer(gateway, { onPermission: () => true })).toBe("allowed");
  });

  test("a subagent has no more than its parent, and another folder adds nothing", async () => {
    const gateway = gatewayAsking(EDIT);
    const parent = gateway.within(
      (await gateway.sessions.create({ permissions: "approve-edits" })).id,
    );
    await expect(answer(parent, { permissions: "approve-all" })).rejects.toThrow("approve-edits");
    expect(await answer(parent, { permissions: "approve-edits" })).toBe("allowed");
    mkdirSync(join(gateway.cwd, ".vendor"));
    for (const cwd of [tempFolder(), ".vendor"]) {
      expect(await answer(parent, { permissions: "approve-edits", cwd })).toBe("denied");
    }
  });

  test("what a parent may not grant goes further up", async () => {
    const gateway = gatewayAsking(SHELL);
    const top = await gateway.sessions.create({ interactive: true });
    const parent = gateway.within(top.id);
    const child = await parent.sessions.create({ interactive: true });
    let below;
    gateway.agent.script = async (turn) => {
      if (turn.text === "Below") return asks(SHELL)(turn);
      below = child.send("Below");
      return (await below.result).output;
    };
    const turn = top.send("Delegate");

    const { permission } = (await gateway.sessions.wait([turn.id])).ready[0];
    expect(permission.sessionId).toBe(child.id);
    expect((await parent.sessions.wait([below.id], { timeoutMs: 0 })).ready).toEqual([]);
    expect(() => parent.sessions.respond(permission.id, true)).toThrow("further up");
    expect(() => gateway.within(child.id).sessions.respond(permission.id, true)).toThrow(
      "ancestors",
    );
    gateway.sessions.respond(permission.id, true);
    expect((await turn.result).output).toBe("allowed");
  });

  test("a gateway that an agent starts keeps that agent's depth and mode", async () => {
    const outer = gatewayAsking(EDIT, { limits: { maxDepth: 2 } });
    await answer(outer);
    const inner = gatewayAsking(EDIT, { env: outer.agent.turns[0].env, limits: { maxDepth: 2 } });
    await expect(answer(inner, { permissions: "approve-edits" })).rejects.toThrow("approve-reads");
    expect(await answer(inner, { onPermission: () => true })).toBe("denied");
    const third = gatewayAsking(EDIT, { env: inner.agent.turns[0].env, limits: { maxDepth: 2 } });
    await expect(answer(third)).rejects.toMatchObject({ code: "DELEGATION_DEPTH_EXCEEDED" });
  });
});
