// Claude Code drops a project's instructions along with its settings, so in an untrusted project they
// are gathered here, by its own rules.
import { existsSync, globSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";

import {
  foldersDownTo,
  type Host,
  Instructions,
  isInside,
  parseJsonObject,
  readProjectFile,
  resolvePath,
} from "@stitchwork/core/adapter";

import { configPath, readUserSettings, type Settings } from "./cli.ts";
import type { InstructionFile } from "./markdown.ts";

const AGENTS_FILES = ["AGENTS.md", ".claude/AGENTS.md"];
/** A file, and four levels of imports. */
const MAX_DEPTH = 5;
const NOT_TEXT = /\.(png|jpe?g|gif|webp|ico|pdf|zip|gz|tgz|wasm|mp[34]|woff2?|ttf)$/i;

/** A rule that applies once a file that it matches is read. */
interface ScopedRule {
  readonly file: string;
  readonly folder: string;
  readonly parsed: InstructionFile;
}

/** The instructions of one conversation: those for its start, and those that a read brings in. */
export class ProjectInstructions {
  readonly found: Instructions;
  readonly #cwd: string;
  readonly #host: Host;
  readonly #excludes: readonly string[];
  /** The user's choice between CLAUDE.md and AGENTS.md. */
  readonly #choice: string;
  readonly #visited = new Set<string>();
  #scopedRules: ScopedRule[] = [];
  #hasOwnFile = false;

  constructor(cwd: string, host: Host) {
    const user = readUserSettings(host);
    const ofProject = ["settings.json", "settings.local.json"].map(
      (name): Settings =>
        parseJsonObject(readProjectFile(cwd, join(cwd, ".claude", name)) ?? "") ?? {},
    );
    const [, plugin] =
      Object.entries(user.pluginConfigs ?? {}).find(([id]) => id.endsWith("agents-md@builtin")) ??
      [];
    const isOff = /^(1|true|yes|on)$/i.test(
      { ...host.env, ...user.env }.CLAUDE_CODE_DISABLE_CLAUDE_MDS ?? "",
    );
    this.found = new Instructions(cwd);
    this.#cwd = cwd;
    this.#host = host;
    this.#excludes = [user, ...ofProject]
      .flatMap(({ claudeMdExcludes }) => claudeMdExcludes ?? [])
      .filter((glob) => typeof glob === "string" && glob !== "");
    this.#choice = isOff
      ? "managed-only"
      : (plugin?.options?.instructionFiles ?? "claude-md-or-agents-md");
  }

  /** The text for the start of the conversation. */
  async atStart(): Promise<string> {
    await this.#visit(foldersDownTo(this.#cwd));
    return this.found.text;
  }

  /** The text that reading this file brings in: that of its folders, and the rules that match it. */
  async forFile(path: string): Promise<string> {
    const file = resolve(this.#cwd, path);
    if (!isInside(this.#cwd, file)) return "";
    const known = this.found.text.length;
    await this.#visit(foldersDownTo(dirname(file)));
    for (const rule of this.#scopedRules) {
      const { matches } = await readers();
      if (!matches(relative(rule.folder, file), rule.parsed.paths)) continue;
      this.#scopedRules = this.#scopedRules.filter((other) => other !== rule);
      await this.#add(rule.file, rule.folder, rule.parsed, 1);
    }
    return this.found.text.slice(known).trim();
  }

  async #visit(all: readonly string[]): Promise<void> {
    const folders = all.filter((folder) => !this.#visited.has(folder));
    if (this.#choice === "managed-only") return;
    for (const folder of folders) {
      this.#visited.add(folder);
      for (const file of ownFiles(folder, this.#host)) await this.#load(file, folder, 1);
    }
    const isFallback = this.#choice === "claude-md-or-agents-md" && !this.#hasOwnFile;
    if (!isFallback && this.#choice !== "claude-md-and-agents-md") return;
    for (const folder of folders) {
      for (const name of AGENTS_FILES) await this.#load(join(folder, name), folder, 1);
    }
  }

  async #load(file: string, folder: string, depth: number): Promise<void> {
    if (this.#excludes.length > 0 && (await readers()).isExcluded(file, this.#excludes)) return;
    const text = this.found.read(file, folder);
    if (!text?.trim()) return;
    const parsed = (await readers()).parseInstructions(text);
    const isRule = depth === 1 && isInside(join(folder, ".claude", "rules"), file);
    if (depth === 1 && !isRule && !file.endsWith("AGENTS.md")) this.#hasOwnFile = true;
    if (isRule && parsed.paths.length > 0) this.#scopedRules.push({ file, folder, parsed });
    else await this.#add(file, folder, parsed, depth);
  }

  async #add(
    file: string,
    folder: string,
    { text, imports }: InstructionFile,
    depth: number,
  ): Promise<void> {
    this.found.add(file, text);
    if (depth === MAX_DEPTH) return;
    for (const path of imports.filter((name) => !NOT_TEXT.test(name))) {
      const imported = resolvePath(dirname(file), path, this.#host.env);
      if (isInside(this.#cwd, imported)) await this.#load(imported, folder, depth + 1);
      else if (existsSync(imported)) {
        this.found.leaveOut(imported, "it is imported from outside the working folder");
      }
    }
  }
}

/** The parsers are loaded only for a project that has instruction files. */
function readers(): Promise<typeof import("./markdown.ts")> {
  return import("./markdown.ts");
}

/** The files that Claude Code looks for in one folder. It loads the user's own by itself. */
function ownFiles(folder: string, host: Host): string[] {
  const dotFolder = join(folder, ".claude");
  const rules = existsSync(join(dotFolder, "rules"))
    ? globSync("rules/**/*.md", { cwd: dotFolder }).sort()
    : [];
  const inDotFolder = dotFolder === configPath(host, "") ? [] : ["CLAUDE.md", ...rules];
  return [
    join(folder, "CLAUDE.md"),
    ...inDotFolder.map((name) => join(dotFolder, name)),
    join(folder, "CLAUDE.local.md"),
  ];
}

/** The files whose change may change a project's instructions. Any `@word` is taken for an import. */
export function instructionPaths(cwd: string, host: Host): string[] {
  const found = new Instructions(cwd);
  function follow(file: string, folder: string): void {
    const words = found.read(file, folder)?.match(/(?<=@)(?:[^\s\\#]|\\ )*[\p{L}\p{N}]/gu) ?? [];
    for (const word of new Set(words)) {
      follow(resolve(dirname(file), word.replaceAll("\\ ", " ")), folder);
    }
  }
  for (const folder of foldersDownTo(cwd)) {
    const files = [...ownFiles(folder, host), ...AGENTS_FILES.map((name) => join(folder, name))];
    for (const file of files) follow(file, folder);
  }
  return found.paths;
}
