// `stitchwork top` from source, in a real terminal: a tmux server on a socket of its own.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { workspaceOf } from "@stitchwork/hub";
import { expect, onTestFinished, test, vi } from "vitest";

import { startHub } from "../packages/cli/fixtures/journals.ts";
import { ECHO_AGENT, MAIN, Workspace } from "../packages/cli/fixtures/workspace.ts";

const PATIENCE = { timeout: 30_000, interval: 50 };
const MODES =
  "#{alternate_on} #{cursor_flag} #{wrap_flag} #{mouse_standard_flag} #{mouse_sgr_flag}";

/** The shell notes the terminal's settings before and after, and the command's pid and exit code. */
function openTerminal(space, words, nodeFlags = []) {
  const env = { ...space.env, PATH: "/usr/bin:/bin", LANG: "C.UTF-8", SHELL: "/bin/sh" };
  const base = ["-u", "-f", "/dev/null", "-S", join(space.root, "tmux")];
  const tmux = (...args) =>
    execFileSync("tmux", [...base, ...args], { env, cwd: space.cwd, encoding: "utf8" });
  const command = [process.execPath, ...nodeFlags, ...MAIN, ...words].map((word) => `'${word}'`);
  const script = space.write(
    "session.sh",
    `stty -g > before
     sh -c 'echo $$ > pid; PATH= exec "$@"' sh ${command.join(" ")}
     code=$?; stty -g > after; echo "exit $code"; exec cat`,
  );
  tmux("new-session", "-d", "-x", "100", "-y", "30", `sh ${script}`);
  onTestFinished(() => void tmux("kill-server"));

  const read = (name) => readFileSync(join(space.cwd, name), "utf8");
  const screen = () => tmux("capture-pane", "-p");
  const shows = (text) => vi.waitFor(() => expect(screen()).toMatch(text), PATIENCE);
  const selected = () =>
    tmux("capture-pane", "-p", "-e")
      .split("\n")
      .find((row) => /\[(\d+;)*7m/.test(row));
  return {
    tmux,
    screen,
    shows,
    hides: (text) => vi.waitFor(() => expect(screen()).not.toMatch(text), PATIENCE),
    selects: (text) => vi.waitFor(() => expect(selected()).toContain(text), PATIENCE),
    press: (...keys) => tmux("send-keys", ...keys),
    mouse: (button, row) => tmux("send-keys", "-l", `\x1b[<${button};10;${row}M`),
    signal: (name) => process.kill(Number(read("pid")), name),
    async isRestored(code) {
      await shows(`exit ${code}`);
      expect(tmux("display-message", "-p", MODES).trim()).toBe("0 1 1 0 0");
      expect(read("after")).toBe(read("before"));
    },
  };
}

test("the list shows the tree and the quota, and obeys keys, mouse, filter and size", async () => {
  const space = new Workspace({ agents: { echo: { ...ECHO_AGENT, limits: { requests: 4 } } } });
  await space.run(["run", "hi"]);
  const { gateway } = startHub(space);
  const lead = await gateway.sessions.create({ name: "lead" });
  await gateway.within(lead.id).sessions.create({ name: "审查员 🎉" });
  await gateway.sessions.create({ name: "writer\x1b[2J" });
  await (await gateway.sessions.create({ name: "retired" })).destroy();
  const broken = workspaceOf(["/broken"], space.env);
  mkdirSync(broken.folder);
  writeFileSync(broken.journalPath, "not a database, but long enough to look like one");

  const top = openTerminal(space, ["agents", "ps"]);
  await top.shows(/echo +requests +█+░+ +75% left/);
  await top.shows(/├ lead .*\n │ └ 审查员 🎉 .*\n └ writer /);
  await top.shows(`warning: Cannot use`);
  const [plain, wide] = top.screen().match(/^ [├│].*?(?=\b[\da-f]{8}\b)/gm);
  // Three Han characters, each two cells wide. The emoji is two cells and two code units.
  expect(wide.length + 3).toBe(plain.length);

  await top.selects("lead");
  for (const [key, name] of [
    ["j", "审查员"],
    ["Down", "writer"],
    ["k", "审查员"],
    ["Home", "hub running"],
    ["Enter", "hub running"],
    ["NPage", "writer"],
  ]) {
    top.press(key);
    await top.selects(name);
  }
  top.mouse(0, 5);
  await top.selects("lead");
  top.mouse(65, 5);
  await top.selects("审查员");

  top.press("a");
  await top.shows(/retired .*destroyed/);
  top.press("/", "RETIq", "BSpace", "Enter");
  await top.hides("lead");
  await top.selects("retired");
  top.press("Escape");
  await top.shows("lead");

  await gateway.sessions.create({ name: "latecomer" });
  await top.shows("latecomer");
  top.tmux("resize-window", "-x", "71", "-y", "12");
  await top.shows("71x12, needs 72x12");
  top.tmux("resize-window", "-x", "72", "-y", "12");
  await top.selects("retired");
  await gateway.close();
  top.press("Home");
  await top.shows("hub stopped");
  top.press("q");
  await top.isRestored(0);
});

test("a conversation follows, pauses with a count of new messages, and stays text", async () => {
  const space = new Workspace();
  const { gateway } = startHub(space, ({ text, emit }) => {
    if (text !== "first") return `answer to ${text}`;
    const tool = { type: "tool", kind: "execute", name: "sh", title: "make", input: { jobs: 2 } };
    emit({ type: "thought", text: "pondering" });
    emit({ ...tool, id: "1", status: "completed", output: "built\x1b]2;hijacked\x07\x1b[?1049l" });
    emit({ ...tool, id: "2", status: "failed", output: "broke" });
    return "done";
  });
  const session = await gateway.sessions.create({ name: "talker" });
  await session.send("first").result;

  const top = openTerminal(space, ["top"]);
  await top.selects("talker");
  top.press("Enter");
  await top.shows(
    /\[USER].*\n │ first\n\n \[THINKING].*\n │ pondering\n\n \[TOOL CALL] make.*\n │ jobs: 2\n\n \[TOOL RESULT].*\n │ built\n[^]*\[TOOL ERROR].*\n │ broke\n\n \[ASSISTANT].*\n │ done/,
  );
  expect(top.tmux("display-message", "-p", "#{alternate_on} #T")).toMatch(/^1 (?!hijacked)/);

  for (let turn = 0; turn < 40; turn++) await session.send(`task ${turn}`).result;
  await top.shows("answer to task 39");
  top.mouse(64, 5);
  await top.shows("paused");
  await session.send("more").result;
  await top.shows("paused, 2 new");
  expect(top.screen()).not.toContain("more");
  top.press("Home");
  await top.shows("pondering");
  top.press("End");
  await top.shows(/answer to more[^]*following/);

  await session.destroy({ discard: true });
  await top.shows("Conversation unavailable");
  top.press("Escape");
  await top.shows("hub running");
  top.press("C-c");
  await top.isRestored(0);
});

test.each([
  ["SIGTERM", 143],
  ["SIGHUP", 129],
  ["SIGQUIT", 131],
])("the terminal is restored after %s", async (signal, code) => {
  const top = openTerminal(new Workspace(), ["top"]);
  await top.shows("No agents are live");
  top.signal(signal);
  await top.isRestored(code);
});

test("after a crash the terminal is restored, with the error in view", async () => {
  const space = new Workspace();
  const fault = space.write("fault.mjs", `process.on("SIGUSR2", () => { throw Error("boom"); });`);
  const top = openTerminal(space, ["top"], ["--import", fault]);
  await top.shows("No agents are live");
  top.signal("SIGUSR2");
  await top.isRestored(1);
  await top.shows("Error: boom");
});

test("top ends when its terminal is closed, and a broken config costs only the quota", async () => {
  const space = new Workspace({ nonsense: true });
  const top = openTerminal(space, ["agents", "top"]);
  await top.shows("No quota to show");
  top.tmux("new-window", "cat", ";", "kill-window", "-t", ":0");
  const cmdline = `/proc/${readFileSync(join(space.cwd, "pid"), "utf8").trim()}/cmdline`;
  const isAlive = () => existsSync(cmdline) && readFileSync(cmdline, "utf8") !== "";
  await vi.waitFor(() => expect(isAlive()).toBe(false), PATIENCE);
});
