import { isUtf8 } from "node:buffer";
import { readFileSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";

import { messageOf, StitchworkError } from "../base/errors.ts";
import { fingerprint, isInside } from "../base/paths.ts";
import type { Skill, SkillList } from "../model/skill.ts";
import { BUILT_IN_SKILLS } from "./built-in.ts";
import { findSkillFiles, type SkillFile } from "./files.ts";
import { parseSkill } from "./parse.ts";

const MAX_FILE_BYTES = 256 * 1024;
const MAX_NAMES_SHOWN = 20;

/** A skill, or why its file cannot be used. */
type Reading =
  | { readonly name: string; readonly skill: Skill }
  | { readonly name: string; readonly file: string; readonly reason: string };

/** A file as it was read. It is parsed only when needed, because that takes most of the time. */
interface Source {
  mayBeNamed(name: string): boolean;
  parse(): Promise<Reading>;
}

/** The skills in some folders, then the built-in ones. Every call sees the files as they are now. */
export class SkillLibrary {
  readonly #folders: readonly string[];
  readonly #cache = new Map<string, { mark: string; source: Source }>();

  /** Of two skills with one name, the one in the earlier folder wins. */
  constructor(folders: readonly string[]) {
    this.#folders = [...new Set(folders.map((folder) => resolve(folder)))];
  }

  /** Every skill, and each file that was skipped, with the reason. */
  async list(): Promise<SkillList> {
    const skills = new Map<string, Skill>();
    const skipped: SkillList["skipped"] = [];
    for await (const reading of this.#readAll()) {
      const key = reading.name.toLowerCase();
      const winner = skills.get(key);
      if ("reason" in reading) {
        skipped.push({ file: reading.file, reason: reading.reason });
      } else if (!winner) {
        skills.set(key, reading.skill);
      } else if (reading.skill.file) {
        skipped.push({ file: reading.skill.file, reason: `${winner.file} has the same name` });
      }
    }
    return { skills: [...skills.values()], skipped };
  }

  /** The skill of this name, in any letter case. */
  async get(name: string): Promise<Skill> {
    const wanted = name.toLowerCase();
    for await (const reading of this.#readAll(wanted)) {
      if (reading.name.toLowerCase() !== wanted) continue;
      if ("skill" in reading) return reading.skill;
      // Going on could run another skill of that name in place of the one that was meant.
      const message = `The skill "${name}" cannot be used. ${reading.file}: ${reading.reason}.`;
      throw new StitchworkError("SKILL_NOT_FOUND", message);
    }
    const others = (await this.list()).skills.map((skill) => skill.name);
    const shown = others.slice(0, MAX_NAMES_SHOWN).join(", ");
    const more =
      others.length > MAX_NAMES_SHOWN ? `, or ${others.length - MAX_NAMES_SHOWN} more` : "";
    const message = `There is no skill "${name}". Use one of: ${shown}${more}.`;
    throw new StitchworkError("SKILL_NOT_FOUND", message);
  }

  /** With a name in lower case, it passes over the files that cannot have it. */
  async *#readAll(wanted?: string): AsyncGenerator<Reading> {
    for (const folder of this.#folders) {
      let files: SkillFile[] = [];
      try {
        files = findSkillFiles(folder);
      } catch (error) {
        yield { name: folder, file: folder, reason: messageOf(error) };
      }
      for (const file of files) {
        const source = this.#read(file);
        if (wanted === undefined || source.mayBeNamed(wanted)) yield await source.parse();
      }
    }
    for (const skill of BUILT_IN_SKILLS) yield { name: skill.name, skill };
  }

  #read(file: SkillFile): Source {
    const mark = `${fingerprint([file.path])} ${file.resources}`;
    const cached = this.#cache.get(file.path);
    if (cached?.mark === mark) return cached.source;
    const source = sourceOf(file);
    this.#cache.set(file.path, { mark, source });
    return source;
  }
}

function sourceOf(file: SkillFile): Source {
  const failed = (error: unknown): Reading => ({
    name: file.name,
    file: file.path,
    reason: messageOf(error),
  });
  try {
    const text = readText(file);
    let reading: Promise<Reading> | undefined;
    return {
      mayBeNamed: (name) => file.name.toLowerCase() === name || mayDeclare(text, name),
      parse: () => (reading ??= toReading(file, text).catch(failed)),
    };
  } catch (error) {
    return { mayBeNamed: () => true, parse: async () => failed(error) };
  }
}

/** YAML can spell a name differently only by an escape, or at a space or a quote. */
function mayDeclare(text: string, name: string): boolean {
  return /[\s']/.test(name) || text.includes("\\") || text.toLowerCase().includes(name);
}

function readText({ path, project }: SkillFile): string {
  const real = realpathSync.native(path);
  if (!isInside(project, real)) {
    throw new Error(`it is a link that leads out of ${project}; copy the file instead`);
  }
  const stats = statSync(real);
  if (!stats.isFile()) throw new Error("it is not a file");
  if (stats.size > MAX_FILE_BYTES) throw new Error("it is over 256 KiB; shorten it");
  const bytes = readFileSync(real);
  if (!isUtf8(bytes)) throw new Error("it is not UTF-8; save it in that encoding");
  return bytes.toString();
}

async function toReading({ path, name, resources }: SkillFile, text: string): Promise<Reading> {
  const skill = await parseSkill(text, name);
  const where = resources ? `The files that this skill mentions are in ${resources}.\n\n` : "";
  return {
    name: skill.name,
    skill: {
      ...skill,
      template: where + skill.template,
      file: path,
      ...(resources && { folder: resources }),
    },
  };
}
