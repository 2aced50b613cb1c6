// `continue` and `chat`, with the vendors' own UIs in tmux.
import { execSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

import { expect, test, vi } from "vitest";

import { AGENTS } from "./support/fleet.ts";
import { PIXEL, shell } from "./support/steps.ts";
import { newUiUser, PATIENCE } from "./support/tmux.ts";

const LONG = { timeout: 600_000 };
const TASK = "Build the aardvark cart";
const CORRECTION = "No, prices are in cents";
/** The command does not hold its own output. */
const COMMAND = "echo total-$((40+2))-cents";
const SPENT = { type: "error", error: "usage-limit" };
const NO_QUESTIONS = {
  claude: "--permission-mode=default --allowedTools=Bash",
  codex: "-a never -s danger-full-access",
  gemini: "--approval-mode=yolo",
  opencode: "",
};

/** Each model answers "Turn N" with "Done N", and "Check" with the command and then a spent plan. */
function scriptModels(sandbox, agents) {
  for (const agent of agents) {
    sandbox.model(agent).script(({ prompt, raw, toolResults }) => {
      if (prompt.startsWith("Check")) return toolResults.length === 0 ? shell(COMMAND) : SPENT;
      const isTakingOver = raw.includes("You are continuing work") && !prompt.startsWith("Turn");
      return {
        type: "text",
        text: isTakingOver ? `Taken over by ${agent}` : `Done ${/^Turn (\d+)/.exec(prompt)?.[1]}.`,
      };
    });
  }
}

/** A request for a title has no tools, but Codex's says what it is. */
function firstRequest(model) {
  return model.requests.find(
    ({ raw }) =>
      /exec_command|"Bash"|"bash"|"name":"shell"|run_shell_command/.test(raw) &&
      !raw.includes("thread_title"),
  );
}

function expectHandover(model) {
  const { raw } = firstRequest(model);
  for (const words of [TASK, CORRECTION, "total-42-cents"]) {
    expect(raw, model.agent).toContain(words);
  }
  expect(raw.split("You are continuing work"), model.agent).toHaveLength(2);
}

test.each(AGENTS)(
  "a conversation in the UI of %s goes on in each of the others",
  LONG,
  async (source) => {
    const { sandbox, space, open } = await newUiUser(...AGENTS);
    const others = AGENTS.filter((agent) => agent !== source);
    scriptModels(sandbox, AGENTS);
    const chat = await open(
      `sw chat --agent ${source} --prefer ${others[0]} 'Turn 0 ${TASK}' -- ${NO_QUESTIONS[source]}`,
    );
    await chat.shows("Done 0.");
    for (let turn = 1; turn <= 21; turn++) {
      await chat.say(`Turn ${turn} ${turn === 1 ? CORRECTION : "please"}`);
      await chat.shows(`Done ${turn}.`);
    }
    await chat.say("Check the total");
    if (source === "gemini") {
      await chat.shows("Keep trying");
      chat.press("2");
    }
    const question = new RegExp(
      `${source} is out (until|of quota).*Continue in ${others[0]}.*\\? \\[Y/n\\]`,
    );
    await chat.shows(question);

    for (const target of others) {
      const next = await open(`sw continue --yes --from ${source} --to ${target}`);
      await next.shows(`Taken over by ${target}`);
      expectHandover(sandbox.model(target));
      expect(sandbox.processes().join()).not.toContain("aardvark cart\n");
      next.close();
      sandbox.model(target).requests.length = 0;
    }
    expect((await space.run(["statusline"])).stdout).toContain(`${source} out until`);

    chat.press("y");
    await chat.shows(`Taken over by ${others[0]}`);
    expectHandover(sandbox.model(others[0]));
    await vi.waitFor(
      () =>
        expect(
          sandbox
            .processes()
            .filter((line) => line.includes("Turn 0") && !line.includes("main.ts")),
        ).toEqual([]),
      PATIENCE,
    );
    expect(execSync("git status --porcelain", { cwd: space.cwd, encoding: "utf8" })).toBe("");

    // Going back carries both parts, and only one handover.
    await chat.say("Turn 22 and add tax");
    await chat.shows("Done 22.");
    sandbox.model(source).requests.length = 0;
    await space.run(["quota", "clear"]);
    const back = await open(`sw continue --to ${source}`);
    await back.shows(`Taken over by ${source}`);
    expectHandover(sandbox.model(source));
    expect(firstRequest(sandbox.model(source)).raw).toContain("and add tax");
  },
);

test.each(["claude", "codex", "opencode"])(
  "in %s, no gives the UI back, and it is the vendor's to the end",
  LONG,
  async (source) => {
    const { sandbox, open } = await newUiUser(source, "gemini");
    scriptModels(sandbox, [source]);
    const chat = await open(
      `sw chat --agent ${source} 'Turn 0 ${TASK}' -- ${NO_QUESTIONS[source]}`,
    );
    await chat.shows("Done 0.");
    chat.press("C-z");
    await chat.shows(/Stopped[^]*ready\$/);
    await chat.say("fg");
    await vi.waitFor(
      () => expect(chat.screen().trimEnd()).not.toMatch(/ready\$ fg\n.*$/),
      PATIENCE,
    );
    chat.resize(100);

    await chat.say("Check the total");
    await chat.shows("Continue in gemini?");
    chat.press("n");
    await vi.waitFor(() => expect(chat.screen()).not.toContain("Continue in"), PATIENCE);
    // OpenCode is still waiting to try again.
    for (let left = source === "opencode" ? 2 : 0; left > 0; left--) {
      await sleep(500);
      chat.press("Escape");
    }
    await sleep(500);
    await chat.say("Turn 1 again");
    await chat.shows("Done 1.");
    expect(
      sandbox.model(source).requests.findLast(({ prompt }) => prompt.startsWith("Turn 1")).raw,
    ).toContain(TASK);

    await chat.say("/exit");
    await chat.shows(/\[0\] ready\$ *\n*$/);
    expect(sandbox.model("gemini").requests).toEqual([]);
  },
);

test(
  "a long handover arrives whole with its image, names no file into being read, and can come back",
  LONG,
  async () => {
    const { sandbox, space, open } = await newUiUser(...AGENTS);
    const words = `See @secret.txt\n${"line\n".repeat(4000)}${"wide ".repeat(1000)}the-end`;
    space.write("secret.txt", "not-for-the-model");
    space.write("shot.png", PIXEL);
    scriptModels(sandbox, AGENTS);
    await space.run(["run", "--agent", "codex", "--image", "shot.png", "-"], words);

    // Each takes it from the one before.
    for (const target of ["claude", "opencode", "codex", "gemini"]) {
      sandbox.model(target).requests.length = 0;
      const next = await open(`sw continue --yes --to ${target}`);
      await next.shows(`Taken over by ${target}`);
      const { raw } = firstRequest(sandbox.model(target));
      expect(
        ["the-end", "image/", "not-for-the-model"].map((text) => raw.includes(text)),
        target,
      ).toEqual([true, target !== "gemini", false]);
      await vi.waitFor(
        async () =>
          expect((await space.run(["continue", "--print"])).stdout).toContain(
            `> Taken over by ${target}`,
          ),
        PATIENCE,
      );
      next.close();
    }
    expect((await space.run(["continue", "--print"])).stdout).toContain(
      `<user>\n${words}\n</user>`,
    );
  },
);

test(
  "a limit in a UI that Stitchwork did not open is found, and a run takes over",
  LONG,
  async () => {
    const { sandbox, space, open } = await newUiUser("claude", "codex");
    scriptModels(sandbox, ["claude", "codex"]);
    const bare = await open(`claude ${NO_QUESTIONS.claude} -- 'Turn 0 ${TASK}'`);
    await bare.shows("Done 0.");
    await bare.say("Check the total");
    await bare.shows("Continuing automatically");
    await vi.waitFor(
      async () =>
        expect((await space.run(["quota"])).stdout).toMatch(
          /on hold \(quota\), back in (2h|1h 59m)/,
        ),
      PATIENCE,
    );

    const { stdout, stderr } = await space.run(["continue", "--verify", "true"]);
    expect(stdout).toBe("Taken over by codex\n");
    expect(stderr).toMatch(
      /^warning: claude still has this conversation open[^]*✓ codex \(auto\).*verified/,
    );
    expect(firstRequest(sandbox.model("codex")).raw).toContain("total-42-cents");
    expect((await space.json("continue", "--list")).conversations).toMatchObject([
      { agent: "codex", source: "history", firstLine: `Turn 0 ${TASK}` },
      { agent: "claude", source: "vendor", limit: { kind: "quota" } },
    ]);
  },
);

test(
  "a stray key pays for nothing, and with nowhere to go the UI is left alone",
  LONG,
  async () => {
    const { sandbox, open } = await newUiUser("claude");
    scriptModels(sandbox, ["claude"]);
    const chat = await open(
      `ANTHROPIC_API_KEY=stray sw chat 'Check the total' -- ${NO_QUESTIONS.claude}`,
    );
    await chat.shows("Continuing automatically");
    await chat.say("Turn 1 again");
    await chat.shows("Done 1.");
    expect(chat.screen()).not.toContain("Continue in");
    expect(
      JSON.stringify(sandbox.model("claude").requests.map(({ headers }) => headers)),
    ).not.toContain("stray");

    const wrong = await open("sw chat -- --no-such-flag");
    await wrong.shows(/no-such-flag[^]*\[1\] ready/);
  },
);
