// What the sandbox adds to a command, from the agent's request to the command's end.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

import { fakeAdapter } from "@stitchwork/core/testing";

import { createGateway } from "./doors.ts";
import { compare, type Figure, type Table, tableOf, time } from "./figure.ts";
import { repository } from "./snapshots.ts";

const LIMIT_MS = 50;

export async function measure(): Promise<Table> {
  const cwd = repository(10);
  const run = promisify(execFile);
  const agent = fakeAdapter();
  const figures: Figure[] = [];
  const cases = [
    ["A read", "approve-reads", "cat 0/0.txt", []],
    ["A command", "approve-sandboxed", "touch 0/0.txt", []],
    ["A command that may reach a domain", "approve-sandboxed", "touch 0/0.txt", ["example.com"]],
  ] as const;

  for (const [name, permissions, title, allowDomains] of cases) {
    agent.script = async ({ requestPermission }) => {
      async function confined(): Promise<void> {
        const answer = await requestPermission(
          { kind: "execute", name: "shell", title },
          { canConfine: true },
        );
        if (!answer.allowed || !answer.launcher) throw new Error(`${title} was not confined.`);
        await run("/bin/sh", [answer.launcher, title], { cwd });
      }
      const bare = (): Promise<unknown> => run("bash", ["-c", title], { cwd });
      const times = await compare(
        { confined: () => time(confined), bare: () => time(bare) },
        { rounds: 25 },
      );
      const baseline = { name: "unconfined", value: times.bare };
      figures.push({
        name,
        value: times.confined,
        unit: "ms",
        baseline,
        target: `at most ${LIMIT_MS} ms more`,
        met: times.confined - times.bare < LIMIT_MS,
      });
      return "Done";
    };
    await using gateway = createGateway({
      adapters: [agent],
      cwd,
      sandbox: { allowDomains: [...allowDomains] },
    });
    const { failure } = await gateway.run({ prompt: "Go", permissions });
    if (failure) throw new Error(failure.message);
  }
  return tableOf(figures);
}
