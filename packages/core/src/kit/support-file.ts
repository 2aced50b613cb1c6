import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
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

/**
 * A CLI's slow answer about some files, kept in Stitchwork's home until one of them changes. It must
 * hold no secret.
 */
export async function remember(
  host: Pick<Host, "env">,
  files: readonly string[],
  ask: () => Promise<string>,
): Promise<string> {
  const file = pathFor(host, files.join("\n"), "answer.txt");
  const header = `${fingerprint(files)}\n`;
  const known = textOf(file);
  if (known?.startsWith(header)) return known.slice(header.length);

  const answer = await ask();
  replaceFile(file, header + answer);
  return answer;
}

function pathFor(host: Pick<Host, "env">, key: string, name: string): string {
  const hash = createHash("sha256").update(key).digest("hex").slice(0, 16);
  return join(stitchworkHome(host.env), "support", `${hash}-${name}`);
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
