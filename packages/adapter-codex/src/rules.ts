// Codex's own rules. The hook hides commands from them, so what they forbid is checked here.
import { existsSync, globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import {
  type Host,
  parseJsonObject,
  projectFiles,
  readProjectFile,
  shellCommands,
  type VendorRule,
} from "@stitchwork/core/adapter";

import { parseConfig, readUserConfig } from "./account.ts";
import { binaryName, codexHome } from "./cli.ts";
import type { Config } from "./protocol.ts";

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const CALL = new RegExp(
  String.raw`#.*|${STRING}|\bprefix_rule\s*\(((?:${STRING}|#.*\n|[^"'#()])*)\)`,
  "g",
);
const PATTERN = new RegExp(
  String.raw`\bpattern\s*=\s*\[((?:${STRING}|\[(?:${STRING}|[^"'\]])*\]|[^"'[\]])*)\]`,
);
const PATTERN_ITEM = new RegExp(String.raw`#.*|${STRING}|\[(?:${STRING}|[^"'\]])*\]`, "g");
const MAX_VARIANTS = 256;

export function ruleFolders(cwd: string, host: Host): string[] {
  return ["/etc/codex/rules", codexHome(host, "rules"), ...projectFiles(cwd, [".codex/rules"])];
}

/** A project's files count without trust, because only what they forbid is used. */
export function ruleFiles(cwd: string, host: Host): string[] {
  return ruleFolders(cwd, host)
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => globSync("*.rules", { cwd: folder }).map((name) => join(folder, name)))
    .filter((file) => existsSync(file) && statSync(file).isFile());
}

/** The rules that other agents can be held to as well: those that are written out, and not computed. */
export function rules(host: Host, cwd: string): VendorRule[] {
  const commands = ruleFiles(cwd, host).flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(CALL)].flatMap(([, args = ""]) => {
      const [, decision] = /\bdecision\s*=\s*["'](forbidden|prompt)/.exec(args) ?? [];
      const effect = decision === "forbidden" ? "deny" : "ask";
      return decision
        ? commandsOf(PATTERN.exec(args)?.[1] ?? "").map((command): VendorRule => ({
            rule: `Bash(${command} *)`,
            effect,
            file,
          }))
        : [];
    }),
  );
  const ofProject = projectFiles(cwd, [".codex/config.toml"]).flatMap((file) =>
    deniedPaths(parseConfig(readProjectFile(cwd, file)), file),
  );
  return [
    ...commands,
    ...deniedPaths(readUserConfig(host), codexHome(host, "config.toml")),
    ...ofProject,
  ];
}

export async function isForbidden(
  script: string,
  files: readonly string[],
  host: Host,
): Promise<boolean> {
  if (files.length === 0) return false;
  const command = host.requireBinary(binaryName(host));
  const flags = files.flatMap((file) => ["--rules", file]);
  const checks = (await shellCommands(script)).map(async (words) => {
    const args = ["execpolicy", "check", "--resolve-host-executables", ...flags, "--", ...words];
    const { stdout } = await host.exec({ command, args });
    return parseJsonObject(stdout)?.decision === "forbidden";
  });
  return (await Promise.all(checks)).includes(true);
}

/** An item of a pattern is a word, or a list of words of which any will do. */
function commandsOf(pattern: string): string[] {
  const items = (pattern.match(PATTERN_ITEM) ?? []).filter((item) => !item.startsWith("#"));
  const commands = items.reduce(
    (starts, item) =>
      starts
        .flatMap((start) =>
          (item.match(new RegExp(STRING, "g")) ?? []).map(
            (word) => `${start} ${/^.[\w./=:-]+.$/.test(word) ? word.slice(1, -1) : word}`,
          ),
        )
        .slice(0, MAX_VARIANTS),
    [""],
  );
  return commands.map((command) => command.trim()).filter(Boolean);
}

/** What the permission profile in use keeps from being read. */
function deniedPaths(
  { default_permissions: profile = "", permissions }: Config,
  file: string,
): VendorRule[] {
  const entries = Object.entries(permissions?.[profile]?.filesystem ?? {}).flatMap(
    ([path, access]) =>
      typeof access === "object"
        ? Object.entries(access).map(
            ([below, own]) => [`${path.startsWith(":") ? "." : path}/${below}`, own] as const,
          )
        : [[path, access] as const],
  );
  return entries
    .filter(([path, access]) => !path.startsWith(":") && (access === "none" || access === "deny"))
    .map(([path]) => ({ rule: `Read(${path})`, effect: "deny", file }));
}
