import type { Host, VendorRule } from "@stitchwork/core/adapter";

import { policyFiles, projectPolicyFiles, readRules } from "./policy.ts";
import { readExclusions, readSettings } from "./settings.ts";

/** The denials that other agents can be held to as well. Gemini applies the rest of its policies itself. */
export function rules(host: Host, cwd: string): VendorRule[] {
  const excluded = readExclusions(host, cwd).flatMap(([file, entries]) =>
    entries.map((entry): VendorRule => ({
      rule: entry.replace(/^ShellTool\b/, "run_shell_command"),
      effect: "deny",
      file,
    })),
  );
  const ofPolicies = [...policyFiles(readSettings(host)), ...projectPolicyFiles(cwd)].flatMap(
    (file) => {
      // A broken file stops Gemini, and is no reason to stop another agent.
      const all = orNone(() => readRules(file)).filter(
        ({ modes }) => !Array.isArray(modes) || modes.includes("default"),
      );
      const commandsOf = ({ commandPrefix }: (typeof all)[number]): string[] =>
        [commandPrefix]
          .flat()
          .filter((each) => typeof each === "string")
          .map((prefix) => `Bash(${prefix} *)`);
      return all
        .filter(({ decision }) => decision === "deny")
        .flatMap((denial) => {
          const except = all
            .filter(
              ({ decision, priority }) =>
                decision !== "deny" && Number(priority) > Number(denial.priority),
            )
            .flatMap(commandsOf);
          return commandsOf(denial).map((rule): VendorRule => ({
            rule,
            effect: "deny",
            file,
            except,
          }));
        });
    },
  );
  return [...excluded, ...ofPolicies];
}

function orNone<Item>(read: () => Item[]): Item[] {
  try {
    return read();
  } catch {
    return [];
  }
}
