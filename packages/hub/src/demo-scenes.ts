import type { Gateway } from "@stitchwork/core";

const SUBAGENTS = [
  { name: "Explain the retry loop", agent: "codex" },
  { name: "Review the change", agent: "claude" },
];

/**
 * Gives the stand-in agents a task that fails over, has subagents and stops at a permission request.
 * The returned function erases it, so that a workspace's journal keeps nothing of the play.
 */
export async function playDemo(gateway: Gateway): Promise<() => Promise<void>> {
  const agents = await gateway.agents();
  const usable = new Set(agents.filter((it) => it.enabled && it.available).map(({ id }) => id));

  const lead = await gateway.sessions.create({
    name: "Fix the flaky retry test",
    agent: "auto",
    prefer: ["gemini", "opencode"],
    permissions: "approve-edits",
    interactive: true,
  });
  for (const subagent of SUBAGENTS.filter(({ agent }) => usable.has(agent))) {
    const session = await gateway.within(lead.id).sessions.create(subagent);
    session.send(`${subagent.name} in src/retry.ts.`);
  }
  lead.send("The retry test times out now and then. Find out why, and fix it.");
  return () => lead.destroy({ cascade: true, discard: true });
}
