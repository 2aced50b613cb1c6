// Packs the checkout and installs it, outside the checkout, in each way that a user can.
// With INSTALLS=folder the result is kept there, and the next run uses it as it is.
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import manifest from "../../package.json" with { type: "json" };

const ROOT = join(import.meta.dirname, "../..");
const pinned = (name: keyof typeof manifest.devDependencies): string =>
  `${name}@${manifest.devDependencies[name]}`;
const NODE_TYPES = pinned("@types/node");

// The checkout's tools must not stand in for any that an install fails to bring.
const PATH = [
  dirname(process.execPath),
  ...(process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules")),
].join(delimiter);

async function run(cwd: string, command: string, ...args: string[]): Promise<void> {
  await promisify(execFile)(command, args, { cwd, env: { ...process.env, PATH } }).catch(
    (error: Error & { stdout: string }) => Promise.reject(new Error(error.message + error.stdout)),
  );
}

/** A repository of the working tree as it is, committed or not. */
async function snapshot(folder: string): Promise<string> {
  const repository = join(folder, "stitchwork.git");
  const git = [`--git-dir=${repository}`, `--work-tree=${ROOT}`];
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  await run(folder, "git", "init", "--bare", repository);
  await run(ROOT, "git", ...git, "add", "--all");
  await run(ROOT, "git", ...git, ...author, "commit", "--no-gpg-sign", "--message=Snapshot");
  return `git+${pathToFileURL(repository).href}`;
}

function isPublished(name: string): boolean {
  return !JSON.parse(readFileSync(join(ROOT, "packages", name, "package.json"), "utf8")).private;
}

async function installAll(folder: string): Promise<void> {
  const tarballs = join(folder, "tarballs");
  mkdirSync(tarballs, { recursive: true });
  const gitUrl = await snapshot(folder);
  await run(ROOT, "npm", "run", "build");

  const libraries = readdirSync(join(ROOT, "packages")).filter(isPublished);
  const published = [ROOT, ...libraries.map((name) => join(ROOT, "packages", name))];
  await run(tarballs, "npm", "pack", "--ignore-scripts", ...published);
  await run(folder, "npm", "pack", join(ROOT, "examples/adapter-package"));
  const tarball = (...name: string[]): string =>
    join(tarballs, `${["stitchwork", ...name, manifest.version].join("-")}.tgz`);

  async function install(name: string, ...specs: string[]): Promise<void> {
    const prefix = join(folder, name);
    mkdirSync(prefix);
    if (!specs.includes("--global")) {
      writeFileSync(join(prefix, "package.json"), '{"type":"module"}');
    }
    await run(prefix, "npm", "install", "--prefer-offline", `--prefix=${prefix}`, ...specs);
  }

  await install("tarball-local", tarball(), NODE_TYPES);
  await install("tarball-global", "--global", tarball());
  await install("core-alone", tarball("core"), tarball("adapter-codex"), NODE_TYPES);
  await install(
    "everything",
    tarball(),
    ...libraries.map((name) => tarball(name)),
    join(folder, "stitchwork-adapter-codex-exec-1.0.0.tgz"),
    pinned("ai"),
    NODE_TYPES,
  );
  await Promise.all([
    install("git-local", gitUrl, NODE_TYPES),
    install("git-global", "--global", gitUrl),
  ]);
}

export default async function setUp(): Promise<() => void> {
  const kept = process.env.INSTALLS;
  const folder = (process.env.INSTALLS ??= mkdtempSync(join(tmpdir(), "stitchwork-installs-")));
  if (!existsSync(join(folder, "tarballs"))) await installAll(folder);
  return () => {
    if (!kept) rmSync(folder, { recursive: true });
  };
}
