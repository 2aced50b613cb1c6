import * as z from "zod";

import { messageOf } from "../base/errors.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { secondsSchema } from "../model/schemas/request.ts";
import type { Skill } from "../model/skill.ts";

const FENCE = /^---[ \t]*$/m;
const SENTENCE = /^(description:[ \t]+)([^\s"'|>].*)$/im;

const agentIds = z
  .union([z.string(), z.array(z.string())], "give an agent's id, or a list of them")
  .transform(
    (ids) =>
      String(ids)
        .toLowerCase()
        .match(/[^\s,[\]"']+/g) ?? [],
  );

const fieldsSchema = z.object({
  name: z.string("give it as text").trim().max(256).optional(),
  description: z.string("add one to the front matter").trim().min(1, "add one to the front matter"),
  agents: agentIds.default([]),
  timeoutSeconds: z.coerce.number("give a number of seconds").pipe(secondsSchema).optional(),
});

/** Reads the text of a skill's file, or throws an error that says what to change. */
export async function parseSkill(text: string, defaultName: string): Promise<Skill> {
  const [frontMatter, template] = splitFrontMatter(text.replaceAll(/\r\n?/g, "\n").trim());
  if (template === "") throw new Error("it has no prompt below its front matter");

  const top = fieldsOf(await parseYaml(frontMatter));
  // The Agent Skills format keeps what it does not define under `metadata`.
  const given = { ...fieldsOf(top.metadata), ...top };
  const fields = parseInput(fieldsSchema, { ...given, timeoutSeconds: given.timeoutseconds });
  return {
    name: fields.name || defaultName,
    description: fields.description,
    agents: fields.agents,
    ...(fields.timeoutSeconds && { timeoutSeconds: fields.timeoutSeconds }),
    template,
  };
}

function splitFrontMatter(text: string): [frontMatter: string, body: string] {
  const opening = FENCE.exec(text);
  if (opening?.index !== 0) throw new Error("it has no front matter; begin it with a line of ---");
  const rest = text.slice(opening[0].length);
  const closing = FENCE.exec(rest);
  if (!closing) throw new Error("its front matter never ends; close it with a line of ---");
  return [rest.slice(0, closing.index), rest.slice(closing.index + closing[0].length).trim()];
}

async function parseYaml(source: string): Promise<unknown> {
  const { default: yaml } = await import("yaml");
  const options = { schema: "failsafe", logLevel: "error" } as const;
  let cause: unknown;
  // People write "description: Use when: ..." without the quotes that YAML wants.
  for (const text of [source, source.replace(SENTENCE, "$1>-\n $2")]) {
    try {
      return yaml.parse(text, options);
    } catch (error) {
      cause ??= error;
    }
  }
  const [summary = ""] = messageOf(cause).split(/:?\n/);
  throw new Error(`its front matter is not YAML: ${summary}`, { cause });
}

/** A map's filled-in fields, with `Timeout-Seconds` and `timeout_seconds` read as one key. */
function fieldsOf(map: unknown): Record<string, unknown> {
  if (typeof map !== "object" || map === null) return {};
  return Object.fromEntries(
    Object.entries(map)
      .filter(([, value]) => value !== "" && value !== null)
      .map(([key, value]) => [key.toLowerCase().replaceAll(/[-_]/g, ""), value]),
  );
}
