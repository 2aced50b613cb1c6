// A task is resumed by whoever comes next, in another environment. It must not then be on another's bill.
import type { AgentAccount } from "@stitchwork/core";

/** The agents whose accounts are not the recorded ones, each with what differs. */
export function findStrangers(
  recorded: readonly AgentAccount[],
  present: readonly AgentAccount[],
): Map<string, string> {
  const strangers = new Map<string, string>();
  for (const { agent, account, billing } of present) {
    const known = recorded.find((each) => each.agent === agent);
    if (!known) strangers.set(agent, `${agent} was not available when the task was added`);
    else if (known.account !== account) {
      strangers.set(agent, `${agent} has another account or key here, or a renewed login`);
    } else if (known.billing && billing !== known.billing && billing !== "subscription") {
      strangers.set(agent, `${agent}'s billing is ${billing} here, and was ${known.billing}`);
    }
  }
  return strangers;
}

export function mismatchReason(differences: Iterable<string>): string {
  return `${[...differences].join("; ")}. Run a task command in the environment that added the task, or retry it to use the current accounts.`;
}
