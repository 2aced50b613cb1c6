// Work goes into OpenCode's own UI and out of it again.
import { expect, test } from "vitest";

import { PIXEL, shell } from "./support/steps.ts";
import { newUiUser, PATIENCE } from "./support/tmux.ts";

test(
  "its UI takes over, meets a limit and hands over, with no service",
  { timeout: 600_000 },
  async () => {
    const { sandbox, space, open } = await newUiUser("opencode", "codex");
    const model = sandbox.model("opencode");
    model.script(({ prompt, toolResults }) => {
      if (!prompt.startsWith("Check")) return { type: "text", text: "Taken over" };
      return toolResults.length === 0
        ? shell("echo total-$((40+2))")
        : { type: "error", error: "usage-limit" };
    });
    space.write("shot.png", PIXEL);
    await space.run(["run", "--agent", "codex", "--image", "shot.png", "Feed the aardvark"]);

    const chat = await open("sw continue --yes --to opencode");
    await chat.shows("Taken over");
    expect(model.requests.at(-1).raw).toMatch(/Feed the aardvark[^]*image\/png/);
    expect(sandbox.processes().join()).not.toContain("--service");

    await chat.say("Check the total");
    await chat.shows("codex says");
    const { raw } = sandbox.model("codex").requests.findLast(({ raw }) => raw.includes("total-42"));
    expect(raw).toMatch(/Feed the aardvark[^]*Check the total/);
    expect((await space.run(["statusline"])).stdout).toContain("opencode out until");
    const ofOpencode = () => sandbox.processes().filter((line) => /^\S*opencode\S* /.test(line));
    await expect.poll(ofOpencode, PATIENCE).toEqual([]);
    chat.close();
  },
);
