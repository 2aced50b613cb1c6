// `npm run bench -- [group...] [--only TEXT] [--write]` prints each group's figures as a table.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, homedir, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";

import { MISSED, type Table } from "./figure.ts";

const GROUPS = [
  "agents",
  "commands",
  "takeover",
  "routing",
  "tasks",
  "matrix",
  "ledger",
  "snapshots",
  "sandbox",
  "mcp",
  "http",
  "leaves",
  "host-tools",
];
const ROOT = join(import.meta.dirname, "..");
const PAGE = join(ROOT, "docs/performance.md");

const { values: flags, positionals: asked } = parseArgs({
  allowPositionals: true,
  options: { write: { type: "boolean" }, only: { type: "string" } },
});
const unknown = asked.find((name) => !GROUPS.includes(name));
if (unknown) refuse(`There is no group ${unknown}. Choose from: ${GROUPS.join(", ")}.`);
if (flags.write && flags.only) refuse("--write needs whole tables. Leave out --only.");

keepFilesInScratch();
report("machine", describeMachine());
for (const group of asked.length > 0 ? asked : GROUPS) {
  const { measure } = (await import(`./${group}.ts`)) as {
    measure: (only?: string) => Promise<Table>;
  };
  const [heading = [], ...rows] = await measure(flags.only);
  const lines = [heading, heading.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  report(group, lines.join("\n"));
  if (lines.some((line) => line.includes(MISSED))) process.exitCode = 1;
}

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

/** Every sandbox and temporary file then goes with one folder, however the run ends. */
function keepFilesInScratch(): void {
  const cache = join(homedir(), ".cache");
  mkdirSync(cache, { recursive: true });
  const scratch = mkdtempSync(join(cache, "bench-"));
  Object.assign(process.env, { HOME: scratch, TMPDIR: scratch });
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
}

function describeMachine(): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}`;
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const software = `Linux and Node.js ${process.versions.node}`;
  const load = loadavg()[0]?.toFixed(1);
  return `Measured on ${hardware} with ${memory}, ${software}. The load at the start was ${load}.`;
}

/** Prints a section, and with `--write` puts it between its markers in the page. */
function report(name: string, text: string): void {
  console.log(`## ${name}\n\n${text}\n`);
  if (!flags.write) return;
  const section = new RegExp(`(?<=<!-- ${name} -->)[^]*?(?=<!-- end -->)`);
  const page = readFileSync(PAGE, "utf8");
  if (!section.test(page)) refuse(`Add <!-- ${name} --> and <!-- end --> to ${PAGE}.`);
  writeFileSync(
    PAGE,
    page.replace(section, () => `\n\n${text}\n\n`),
  );
  execFileSync(process.execPath, [join(ROOT, "node_modules/oxfmt/bin/oxfmt"), PAGE], { cwd: ROOT });
}
