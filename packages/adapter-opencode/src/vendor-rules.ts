import type { Host, VendorRule } from "@stitchwork/core/adapter";

import { allConfigs, type Config } from "./config.ts";
import { commonName } from "./tools.ts";

/** OpenCode's permissions whose patterns have a spelling in Stitchwork. */
const TOOLS: Readonly<Record<string, string>> = { bash: "Bash", read: "Read", edit: "Edit" };

/** The denials of OpenCode's config files. In each, the last pattern that matches decides. */
export function vendorRules(host: Host, cwd: string): VendorRule[] {
  return allConfigs(cwd, host).flatMap(([file, config]) => {
    const name = config.default_agent ?? "build";
    const agent: Config = { ...config.agent?.[name], ...config.agents?.[name] };
    const entries = [config, agent].flatMap(({ permission, permissions, tools }) => [
      ...entriesOf(tools).flatMap(([tool, isOn]) =>
        isOn === false ? [[spelt(tool, "*"), "deny"]] : [],
      ),
      ...entriesOf(permission).flatMap(([tool, patterns]) =>
        entriesOf(patterns).map(([pattern, action]) => [spelt(tool, pattern), action]),
      ),
      ...[permissions ?? []]
        .flat()
        .flatMap((rule) =>
          typeof rule?.action === "string" && typeof rule.resource === "string"
            ? [[spelt(commonName(rule.action), rule.resource), rule.effect]]
            : [],
        ),
    ]) as [rule: string | undefined, action: unknown][];
    return entries.flatMap(([rule, action], index): VendorRule[] => {
      if (action !== "deny" || rule === undefined) return [];
      const except = entries
        .slice(index + 1)
        .flatMap(([later, its]) => (its !== "deny" && later) || []);
      return [{ rule, effect: "deny", file, except }];
    });
  });
}

/** A lone value stands for every tool, or for every pattern. */
function entriesOf(value: unknown): [string, unknown][] {
  return typeof value === "string" ? [["*", value]] : Object.entries(value ?? {});
}

function spelt(tool: string, pattern: string): string | undefined {
  if (pattern === "*") return tool;
  const name = Object.hasOwn(TOOLS, tool) ? TOOLS[tool] : undefined;
  // In a path too, OpenCode's star crosses slashes.
  return (
    name &&
    `${name}(${tool === "bash" ? pattern : pattern.replace(/^\*+\//, "**/").replace(/\/\*+$/, "/**")})`
  );
}
