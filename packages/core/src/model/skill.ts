/** A reusable prompt. */
export interface Skill {
  name: string;
  description: string;
  /** The agents that `auto` tries first, in order. */
  agents: string[];
  timeoutSeconds?: number;
  /** The prompt, with `{{input}}` where the caller's input goes. */
  template: string;
  /** Absent for a built-in skill. */
  file?: string;
  /** The folder of its other files, if it has any. */
  folder?: string;
}

/** The skills that can be run, and the files that could not be used. */
export interface SkillList {
  skills: Skill[];
  skipped: { file: string; reason: string }[];
}

const PLACEHOLDER = /\{\{\s{0,16}input\s{0,16}\}\}/i;

/** The prompt for one input. A template with no `{{input}}` gets the input at its end. */
export function renderSkill({ template }: Skill, input: string): string {
  const parts = template.split(PLACEHOLDER);
  if (parts.length > 1) return parts.join(input);
  return input.trim() === "" ? template : `${template}\n\n${input}`;
}
