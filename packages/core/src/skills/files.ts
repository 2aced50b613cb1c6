import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";

import { projectFolders } from "../base/project.ts";

/** A file that should hold a skill. */
export interface SkillFile {
  readonly path: string;
  /** The name of the file, or of its folder, for a skill that gives none. */
  readonly name: string;
  /** The folder of an Agent Skill that brings scripts or references of its own. */
  readonly resources?: string;
  /** The folder that no link may lead out of. */
  readonly project: string;
}

/** The skills' files in one folder, in name order. A folder that is not there has none. */
export function findSkillFiles(folder: string): SkillFile[] {
  if (!isFolder(folder)) return [];
  const project = projectOf(folder);
  return readdirSync(folder)
    .filter((entry) => !/^(\.|readme\.md$)/i.test(entry))
    .sort()
    .flatMap((entry): SkillFile[] => {
      const path = join(folder, entry);
      if (/\.md$/i.test(entry)) return [{ path, name: entry.slice(0, -3), project }];

      const contents = contentsOf(path);
      const main = contents.find((file) => file.toLowerCase() === "skill.md");
      if (main === undefined) return [];
      const resources = contents.length > 1 ? path : undefined;
      return [{ path: join(path, main), name: entry, resources, project }];
    });
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function contentsOf(path: string): string[] {
  try {
    return readdirSync(path);
  } catch {
    return [];
  }
}

/** The repository around a folder of skills, or else the owner of `skills` or `.agents/skills`. */
function projectOf(folder: string): string {
  const [repository = folder] = projectFolders(folder);
  if (repository !== folder) return realpathSync.native(repository);
  const parent = dirname(folder);
  return realpathSync.native(basename(parent).startsWith(".") ? dirname(parent) : parent);
}
