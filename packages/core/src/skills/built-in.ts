import type { Skill } from "../model/skill.ts";

/** The skills that need no file. A file with the same name replaces one. */
export const BUILT_IN_SKILLS: readonly Skill[] = [
  {
    name: "code-review",
    description: "Review a change for bugs, security holes and missing tests.",
    agents: [],
    timeoutSeconds: 900,
    template: `Review the code given or named below. If nothing follows, review the uncommitted changes in this folder. Change no file.

Look for wrong behaviour, security holes, data loss and untested paths, and read the surrounding code before you call something a fault. List the findings, worst first. For each, give the file and line, an input that shows the fault, and the smallest fix. Leave out matters of taste. If you find nothing, say so.

{{input}}`,
  },
  {
    name: "explain",
    description: "Explain code to a programmer who is new to it.",
    agents: [],
    template: `Explain the code given or named below to an experienced programmer who has not seen it. If nothing follows, explain the project in this folder. Change no file.

Say in two sentences what it is for. Then follow one typical call from start to end, naming the files and functions on the way. End with whatever would surprise someone who sets out to change it.

{{input}}`,
  },
];
