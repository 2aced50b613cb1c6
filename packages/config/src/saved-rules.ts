// The allow rules that the user has saved at a prompt. They are kept in the user's home, so that no
// repository can bring its own, and each holds for one project.
import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";

import { inMainCheckout, type Project } from "./places.ts";
import { readConfigText } from "./read-file.ts";
import { digest } from "./trust.ts";

interface Place {
  readonly home: string;
  readonly project: Project;
}

/** Saves rules for a project, and gives the file. */
export function saveRules(place: Place, rules: readonly string[]): string {
  const file = fileFor(place);
  const heading = existsSync(file)
    ? ""
    : `# Approved unasked in ${JSON.stringify(place.project.root)}. Delete a line to take it back.`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  appendFileSync(file, [heading, ...rules].join("\n"), { mode: 0o600 });
  return file;
}

export function savedRules(place: Place): string[] {
  const file = existsSync(join(place.home, "rules")) && fileFor(place);
  const lines = file && existsSync(file) ? readConfigText(file).split("\n") : [];
  return lines.map((line) => line.trim()).filter((line) => line !== "" && !line.startsWith("#"));
}

function fileFor({ home, project }: Place): string {
  return join(
    home,
    "rules",
    `${digest((inMainCheckout(project) ?? project).root).slice(0, 16)}.txt`,
  );
}
