import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";

import { messageOf } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import { projectFiles, projectFolders } from "../base/project.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const MAX_WARNINGS = 10;

/**
 * Gathers a project's instruction files, for a CLI whose switch against a project's hooks also drops
 * its instructions. A file is passed on once, and never through a link that leads out of the project.
 */
export class Instructions {
  /** Every path that was asked for, whether or not it exists. */
  readonly paths: string[] = [];
  /** The files that were read. */
  readonly files: string[] = [];
  /** What could not be passed on. */
  readonly warnings: string[] = [];
  /** The root of the project. */
  readonly root: string;
  readonly #sections: string[] = [];
  readonly #seen = new Set<string>();
  #bytes = 0;

  constructor(cwd: string) {
    this.root = projectFolders(cwd)[0] ?? cwd;
  }

  /** All that was added, as one text. */
  get text(): string {
    return this.#sections.join("\n\n");
  }

  /** A file's text, unless it was read before. One from a `folder` above the project stays in that. */
  read(file: string, folder: string = this.root): string | undefined {
    this.paths.push(file);
    if (!existsSync(file)) return undefined;
    try {
      const real = realpathSync(file);
      const stats = statSync(real);
      if (!stats.isFile() || this.#seen.has(real)) return undefined;
      if (!isInside(this.root, real) && !isInside(folder, real)) {
        return this.leaveOut(file, "it leads out of the project");
      }
      if (this.#bytes + stats.size > MAX_BYTES) {
        return this.leaveOut(file, "there are over 4 MiB of them");
      }
      this.#bytes += stats.size;
      this.#seen.add(real);
      this.files.push(file);
      return new TextDecoder().decode(readFileSync(real));
    } catch (error) {
      return this.leaveOut(file, messageOf(error));
    }
  }

  add(file: string, text: string | undefined): void {
    if (text?.trim()) this.#sections.push(`Instructions from ${file}:\n\n${text.trim()}`);
  }

  leaveOut(source: string, reason: string): undefined {
    if (this.warnings.length >= MAX_WARNINGS) return;
    const fix = "If you trust the project, run `stitchwork trust` there, or set trustProject.";
    this.warnings.push(`The instructions in ${source} were left out: ${reason}. ${fix}`);
  }
}

/** A project's instruction files of these names as one text. It is empty when there are none. */
export function readInstructions(cwd: string, names: readonly string[]): string {
  const instructions = new Instructions(cwd);
  for (const file of projectFiles(cwd, names)) instructions.add(file, instructions.read(file));
  return instructions.text;
}

/** The text of one of a project's files, unless it is missing, huge or a link that leads out. */
export function readProjectFile(cwd: string, file: string): string | undefined {
  return new Instructions(cwd).read(file);
}
