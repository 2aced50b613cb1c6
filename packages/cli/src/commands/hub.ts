import { StitchworkError } from "@stitchwork/core";
import { refusalOf } from "@stitchwork/hub";
import { Daemon } from "@stitchwork/hub/daemon";

import { catchInterruption, EXIT } from "../exit.ts";
import { stdout } from "../terminal/output.ts";

/** `stitchwork hub`, which only other commands start. They wait for its one line of output. */
export default async function hub(_flags: object, roots: string[]): Promise<number> {
  let daemon: Daemon;
  try {
    daemon = new Daemon(roots);
    await daemon.listen();
  } catch (error) {
    if (StitchworkError.is(error, "INVALID_ARGUMENT")) throw error;
    stdout.line(JSON.stringify({ error: refusalOf(error) }));
    return EXIT.failed;
  }
  catchInterruption().signal.addEventListener("abort", () => daemon.stop());
  stdout.line("{}");
  await daemon.end();
  return EXIT.ok;
}
