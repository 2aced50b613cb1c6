// Installs each set of pinned CLIs, unless what is installed already matches its lockfile.
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

for (const set of [".", ...process.argv.slice(2)]) install(join(import.meta.dirname, set));

function install(folder: string): void {
  const [stamp, lockfile] = [
    join(folder, "node_modules", ".installed"),
    join(folder, "package-lock.json"),
  ];
  const wanted = existsSync(lockfile)
    ? createHash("sha256").update(readFileSync(lockfile)).digest("hex")
    : "";
  // With no lockfile, the newest releases are wanted.
  if (!wanted) rmSync(join(folder, "node_modules"), { recursive: true, force: true });
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;

  // Not `npm ci`: it refuses a lockfile that leaves out optional packages for other platforms.
  execSync("npm install --no-save --ignore-scripts", { cwd: folder, stdio: "inherit" });
  runInstallScripts(folder);
  writeFileSync(stamp, wanted);
}

/** OpenCode's starts the CLI, which must not see the developer's home folder or keys. */
function runInstallScripts(folder: string): void {
  const home = mkdtempSync(join(tmpdir(), "stitchwork-install-"));
  const env = { HOME: home, PATH: process.env.PATH };
  try {
    execSync("npm rebuild --offline", { cwd: folder, env, stdio: "inherit" });
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
