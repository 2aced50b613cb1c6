import { spawnSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

// The state of the terminal that a UI takes over.

/** Turns off what a UI may leave on: synchronised output, mouse and focus reports, paste marks and key protocols. */
const MODES_OFF =
  "\x1b[?2026l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[<9u\x1b[>4m";
/** Then its own screen and margins go, and the cursor shows on a new last line. */
const SCREEN_BACK = `${MODES_OFF}\x1b[?1049l${MODES_OFF}\x1b[r\x1b[0m\x1b[?7h\x1b[?25h\x1b[999;1H\n`;
const RESIZE_NOTICED_MS = 120;

/** Notes the terminal's settings, and gives the function that restores them. */
export function saveTerminal(): () => void {
  const settings = stty("-g");
  return () => {
    if (settings) stty(settings);
    process.stdout.write(SCREEN_BACK);
  };
}

/** A UI draws only what it thinks has changed, unless the terminal's size does. */
export async function forceRedraw(): Promise<void> {
  const columns = Number(stty("size").split(" ")[1]);
  if (!(columns > 1)) return;
  stty("columns", String(columns - 1));
  await sleep(RESIZE_NOTICED_MS);
  stty("columns", String(columns));
}

function stty(...args: string[]): string {
  return (
    spawnSync("/bin/stty", args, {
      stdio: ["inherit", "pipe", "ignore"],
      encoding: "utf8",
    }).stdout?.trim() ?? ""
  );
}
