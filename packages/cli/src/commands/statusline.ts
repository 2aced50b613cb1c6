import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import { fingerprint, parseJsonObject, projectFiles, stitchworkHome } from "@stitchwork/core/base";

import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stdout } from "../terminal/output.ts";
import type { StatusLine } from "../terminal/status-line.ts";

/**
 * `stitchwork statusline`. A prompt asks far more often than the ledger changes, so the last line is
 * kept, and the engine loads only when that is out of date.
 */
export default async function statusline(flags: CommonFlags): Promise<number> {
  const home = stitchworkHome(process.env);
  const file = join(home, "support", "statusline.json");
  const configs = [
    join(home, "config.json"),
    ...(flags.config
      ? [resolve(flags.config)]
      : projectFiles(process.cwd(), ["stitchwork.config.json"]).filter(existsSync)),
  ];
  const markOf = (sources: readonly string[]): string =>
    JSON.stringify([configs, fingerprint([...configs, ...sources]), process.env.TZ]);

  const kept = (existsSync(file) && parseJsonObject(readFileSync(file, "utf8"))) as
    | (StatusLine & { mark: string })
    | false
    | undefined;
  if (kept && Date.now() < kept.until && kept.mark === markOf(kept.sources)) {
    stdout.line(kept.text);
    return EXIT.ok;
  }

  const { readStatusLine } = await import("../terminal/status-line.ts");
  const fresh = await readStatusLine(flags);
  stdout.line(fresh.text);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(
    `${file}.${process.pid}`,
    JSON.stringify({ ...fresh, mark: markOf(fresh.sources) }),
    { mode: 0o600 },
  );
  renameSync(`${file}.${process.pid}`, file);
  return EXIT.ok;
}
