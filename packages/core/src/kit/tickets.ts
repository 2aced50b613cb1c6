// For a CLI that must be told how to run a command before it has asked whether it may. It is set up
// to start each command through a script that looks for a ticket, which only an approval leaves.
import { chmodSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { stitchworkHome } from "../base/home.ts";
import type { Host } from "../process/host.ts";
import { shellQuote } from "./shell.ts";
import { supportFile } from "./support-file.ts";

const POLL_MS = 2;

/** Who issued each ticket last. */
const holders = new Map<string, Tickets>();

/**
 * The path of an executable script that ends by running a command with its ticket. The `opening`
 * lines set `ticket`, `command`, and the `shell` for a command that is not confined.
 */
export function ticketScript(
  host: Pick<Host, "env">,
  name: string,
  opening: readonly string[],
): string {
  const lines = [
    "#!/bin/sh",
    `tickets=${shellQuote(folderOf(host))}`,
    ...opening,
    `read -r launcher 2>/dev/null < "$tickets/$ticket" || { echo "Stitchwork was not asked about this command." >&2; exit 126; }`,
    'rm -f "$tickets/$ticket"',
    '[ -z "$launcher" ] || exec /bin/sh "$launcher" "$command"',
    'exec "$shell" -c "$command"',
  ];
  const file = supportFile(host, `script/${name}`, `${lines.join("\n")}\n`);
  chmodSync(file, 0o700);
  return file;
}

/** The tickets of one conversation. */
export class Tickets {
  readonly #folder: string;

  constructor(host: Pick<Host, "env">) {
    this.#folder = folderOf(host);
  }

  /** Lets one command run. If another conversation's ticket has this id, it waits until that is used. */
  async issue(id: string, launcher: string | undefined, signal: AbortSignal): Promise<void> {
    const file = join(this.#folder, id);
    if (!/^[\w-]+$/.test(id)) return;
    while (existsSync(file) && (holders.get(file) ?? this) !== this) {
      await sleep(POLL_MS, undefined, { signal });
    }
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(file, `${launcher ?? ""}\n`, { mode: 0o600 });
    holders.set(file, this);
  }

  /** Takes back those that were not used. */
  revoke(): void {
    for (const [file, holder] of holders) {
      if (holder !== this) continue;
      rmSync(file, { force: true });
      holders.delete(file);
    }
  }
}

function folderOf(host: Pick<Host, "env">): string {
  return join(stitchworkHome(host.env), "support", "tickets");
}
