import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";

import { type Environment, StitchworkError } from "@stitchwork/core";
import { messageOf, resolvePath } from "@stitchwork/core/base";
import { parse, type ParseError, printParseErrorCode } from "jsonc-parser";

import { acceptOtherSpellings } from "./compatibility.ts";
import { describeIssue } from "./problems.ts";
import { type AgentEntry, type ConfigFile, configFileSchema } from "./schema.ts";

const MAX_FILE_BYTES = 1024 * 1024;

/** The error for a config file that the user has to change. */
export function configError(file: string, problem: string, cause?: unknown): StitchworkError {
  return new StitchworkError("INVALID_CONFIG", `${file}: ${problem}`, { details: { file }, cause });
}

/** The text of a config file. */
export function readConfigText(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw new Error("there is no such file. Check the path.");
    if (stats.size > MAX_FILE_BYTES) throw new Error("it is over 1 MiB. Shorten it.");
    const bytes = readFileSync(file);
    if (!isUtf8(bytes)) throw new Error("it is not UTF-8. Save it in that encoding.");
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw configError(file, messageOf(error), error);
  }
}

/** The keys that a file sets, checked, with no defaults added and with its paths made absolute. */
export function parseConfig(file: string, text: string, env: Environment): ConfigFile {
  const value = acceptOtherSpellings(parseJson(file, text));
  const issues = configFileSchema.safeParse(value).error?.issues;
  if (issues) throw configError(file, issues.slice(0, 5).map(describeIssue).join(" "));

  const config = value as ConfigFile;
  if (config.ledgerPath && config.ledgerUrl) {
    throw configError(file, "it has both ledgerPath and ledgerUrl. Remove one.");
  }
  anchorPaths(config, dirname(file), env);
  return config;
}

function parseJson(file: string, text: string): unknown {
  const errors: ParseError[] = [];
  let value: unknown;
  try {
    value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch (error) {
    throw configError(file, "it is nested too deeply. Check its brackets.", error);
  }
  const [first] = errors;
  // The copy drops any prototype that a "__proto__" key has set.
  if (!first) return structuredClone(value ?? {});

  const lines = text.slice(0, first.offset).split("\n");
  const place = `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  const words = printParseErrorCode(first.error).replaceAll(/\B[A-Z]/g, " $&");
  throw configError(place, `this is not JSON (${words.toLowerCase()}). Correct it there.`);
}

function anchorPaths(config: ConfigFile, folder: string, env: Environment): void {
  const path = (value: string): string => resolvePath(folder, value, env);
  const program = (value: string): string => (basename(value) === value ? value : path(value));

  config.ledgerPath &&= path(config.ledgerPath);
  config.skillsDir &&= path(config.skillsDir);
  if (config.sandbox?.allowWrite) config.sandbox.allowWrite = config.sandbox.allowWrite.map(path);
  for (const agent of Object.values<AgentEntry>(config.agents ?? {})) {
    if (agent.command && !agent.args) Object.assign(agent, splitCommand(agent.command, path));
    agent.command &&= program(agent.command);
    agent.binary &&= program(agent.binary);
    agent.folders &&= agent.folders.map(path);
    for (const [name, value] of Object.entries(agent.env ?? {})) {
      if (/^(~|\.{1,2})([/\\]|$)/.test(value)) agent.env![name] = path(value);
    }
  }
  for (const server of config.mcpServers ?? []) {
    if ("command" in server) server.command = program(server.command);
  }
}

/** Reads a whole command line, as cs-agent-mcp allows, unless it is the path of a program. */
function splitCommand(line: string, path: (value: string) => string): AgentEntry {
  if (existsSync(path(line))) return { args: [] };
  const [command = line, ...args] = (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) =>
    word.replaceAll(/"([^"]*)"|'([^']*)'/g, "$1$2"),
  );
  return { command, args };
}
