import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { stitchworkHome } from "../base/home.ts";
import { fingerprint } from "../base/paths.ts";
import type { Host } from "../process/host.ts";

/**
 * The path of a file that holds `text`, for a CLI that takes a setting only from a file. It is
 * named after its content and stays in Stitchwork's home, so it must hold no prompt or secret.
 */
export function supportFile(host: Pick<Host, "env">, name: string, text: string): string {
  const file = pathFor(host, text, name);
  if (textOf(file) !== text) replaceFile(file, text);
  return file;
}

/** What a remembered answer depends on, beside its files. */
export interface RememberOptions {
  /** Tells apart the questions about the same files. */
  readonly question?: string;
  /** Any other state. Only a hash of it is kept. */
  readonly key?: unknown;
  readonly maxAgeMs?: number;
}

/**
 * A CLI's slow answer about some files, kept in Stitchwork's home until one of them changes. It must
 * hold no secret.
 */
export async function remember(
  host: Pick<Host, "env">,
  files: readonly string[],
  ask: () => Promise<string>,
  { question = "", key, maxAgeMs = Infinity }: RememberOptions = {},
): Promise<string> {
  const file = pathFor(host, question + files.join("\n"), "answer.txt");

  const header = `${hashOf(JSON.stringify([fingerprint(files), key]))}\n`;
  const known = textOf(file);
  if (known?.startsWith(header) && Math.abs(Date.now() - statSync(file).mtimeMs) < maxAgeMs) {
    return known.slice(header.length);
  }

  const answer = await ask();
  try {
    replaceFile(file, header + answer);
  } catch {
    // In a home that cannot be written, the CLI is asked each time.
  }
  return answer;
}

function pathFor(host: Pick<Host, "env">, key: string, name: string): string {
  return join(stitchworkHome(host.env), "support", `${hashOf(key)}-${name}`);
}

function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

function textOf(file: string): string | undefined {
  return existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

/** Renamed into place, so that no other process reads half of it. */
function replaceFile(file: string, text: string): void {
  const draft = join(dirname(file), randomUUID());
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, file);
}
