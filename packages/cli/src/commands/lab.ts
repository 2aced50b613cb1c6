import { stderr, stdout } from "../terminal/output.ts";
import { openInBrowser } from "../web/browser.ts";
import { serveUntilStopped, type WebFlags } from "../web/serve.ts";

/** `stitchwork lab`: the page, on loopback. */
export default function lab(flags: Omit<WebFlags, "host"> & { open?: boolean }): Promise<number> {
  return serveUntilStopped({ ...flags, host: "127.0.0.1" }, async ({ href }) => {
    stdout.line(`The lab is at ${stdout.paint("cyan", href)}`);
    const right = flags.readOnly ? "read your sessions" : "run agents as you";
    const caution = flags.demo
      ? "Stand-in agents play this. None of your files change, and no quota is used."
      : `Whoever has this link can ${right}.`;
    stderr.line(stderr.paint("dim", `${caution} Ctrl-C stops the lab.`));
    if (flags.open) await openInBrowser(href);
  });
}
