import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";

import type { Effort, JsonSchema, PermissionMode, RunOptions } from "@stitchwork/core";
import { messageOf, readImage, resolvePath, StitchworkError } from "@stitchwork/core/base";

import type { CommonFlags } from "../open-gateway.ts";

const MAX_SCHEMA_BYTES = 1024 * 1024;

/** The flags of `stitchwork run`. */
export interface RunFlags extends CommonFlags {
  readonly continue?: boolean;
  readonly resume?: string;
  readonly history: boolean;
  readonly events?: boolean;
  readonly verify?: string;
  readonly retries?: number;
  readonly effort?: Effort;
  readonly image?: string[];
  readonly agent?: string;
  readonly prefer?: string[];
  readonly exclude?: string[];
  readonly model?: string;
  readonly permissions?: PermissionMode;
  readonly allow?: string[];
  readonly deny?: string[];
  readonly addDir?: string[];
  readonly timeout?: number | false;
  readonly skill?: string;
  readonly schema?: string;
  readonly wait?: boolean;
  readonly explain?: boolean;
}

const CLASHES: [isMet: (flags: RunFlags) => unknown, message: string][] = [
  [(flags) => flags.continue && flags.resume !== undefined, "Give either --continue or --resume."],
  [
    (flags) => flags.json && flags.events,
    "Give either --json or --events. The last event holds the result.",
  ],
  [
    (flags) => flags.retries !== undefined && flags.verify === undefined,
    "--retries needs --verify.",
  ],
];

/** The request that the flags stand for, without its task. */
export function requestOf(flags: RunFlags): RunOptions {
  const clash = CLASHES.find(([isMet]) => isMet(flags));
  if (clash) throw new StitchworkError("INVALID_ARGUMENT", clash[1]);
  return {
    verify: flags.verify,
    retries: flags.retries,
    effort: flags.effort,
    attachments: flags.image?.map((file) => readImage(resolvePath(".", file, process.env))),
    agent: flags.agent?.toLowerCase(),
    prefer: flags.prefer?.map((id) => id.toLowerCase()),
    exclude: flags.exclude?.map((id) => id.toLowerCase()),
    cwd: flags.cwd === undefined ? undefined : resolve(flags.cwd),
    model: flags.model?.includes("=") ? modelsByAgent(flags.model) : flags.model,
    permissions: flags.permissions,
    allow: flags.allow,
    deny: flags.deny,
    addDirs: flags.addDir?.map((folder) => resolvePath(".", folder, process.env)),
    timeoutSeconds: flags.timeout === false ? null : flags.timeout,

    schema: flags.schema === undefined ? undefined : readSchema(flags.schema),
    waitForQuota: flags.wait,
  };
}

function modelsByAgent(text: string): Record<string, string> {
  const pairs = text.split(",").map((pair) => {
    const [, agent, model] = /^([\w.-]+)=(.+)$/.exec(pair.trim()) ?? [];
    if (agent && model) return [agent.toLowerCase(), model] as const;
    throw new StitchworkError("INVALID_ARGUMENT", `--model: write "${pair}" as agent=model.`);
  });
  return Object.fromEntries(pairs);
}

function readSchema(file: string): JsonSchema | boolean {
  try {
    if (statSync(file).size > MAX_SCHEMA_BYTES) throw new Error("it is over 1 MiB");
    return JSON.parse(
      new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file)),
    ) as JsonSchema;
  } catch (error) {
    const message = `--schema needs a JSON Schema in a UTF-8 file, but ${file} is not one: ${messageOf(error)}`;
    throw new StitchworkError("SCHEMA_INVALID", message, { cause: error });
  }
}
