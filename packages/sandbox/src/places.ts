import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";

import type { Bounds } from "@stitchwork/core";
import { foldersDownTo, isInside, userHome } from "@stitchwork/core/adapter";

// What a confined command sees of the machine.

const list = (names: string): string[] => names.trim().split(/\s+/);

/** Any hidden entry of a home folder may hold a login, so only these are shown. */
const TOOLCHAINS = list(`
  .cache .nvm .fnm .volta .n .nodenv .bun .deno .yarn .npm .npm-global .pnpm-store .node-gyp .asdf .tool-versions .nix-profile .linuxbrew
  .cargo .rustup .pyenv .virtualenvs .conda .pixi .rbenv .rvm .gem .sdkman .jenv .m2 .gradle .ivy2 .sbt .dotnet .nuget .ghcup .cabal .stack .opam .mix .pub-cache .swiftpm
  .local/bin .local/lib .local/share/mise .local/share/fnm .local/share/pnpm .local/share/uv .local/share/pipx .local/share/virtualenvs .local/share/gem .local/share/fonts
  .config/mise .config/go .local/state/mise`);
const GIT_SETTINGS = list(
  ".gitconfig .gitignore .gitignore_global .config/git/config .config/git/ignore .config/git/attributes",
);
/** The logins that lie among those, or in a folder that may be worked in. */
const LOGINS = list(`
  .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .sbt/.credentials .nuget/NuGet .cache/huggingface/token
  .config/gh .config/gcloud .config/git/credentials .local/share/keyrings snap Library/Keychains Library/Cookies`);

/** The programs of the system, with the little of its settings that they need. */
export const SYSTEM = list(
  "/usr /bin /sbin /lib /lib32 /lib64 /nix /snap /home/linuxbrew /run/current-system /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/gitconfig /etc/ssl/openssl.cnf",
);

/** What stays out of sight, unless something inside it is shown. */
export function hiddenPlaces({ env, logins }: Bounds): string[] {
  const ofHomes = homesOf(env).flatMap((home) => {
    const dotted = readdirSync(home).filter(
      (name) => name.startsWith(".") && ![...TOOLCHAINS, ...GIT_SETTINGS].includes(name),
    );
    return [...dotted, ...LOGINS].map((name) => join(home, name));
  });
  return existing([...ofHomes, join(userHome(env), "Library/Application Support"), ...logins]);
}

/** The user's home, and this process's if that is another. */
export function homesOf(env: Bounds["env"]): string[] {
  return existing([userHome(env), homedir()]).filter((home) => home !== "/");
}

/** What is in sight even where all around it is hidden. The paths may have links. */
export function shownPlaces({ level, env, readable }: Bounds): string[] {
  const home = userHome(env);
  const programs = (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isInside(folder, home));
  // A toolchain's programs are often links into its `lib`.
  const libraries = programs
    .filter((folder) => folder.endsWith("/bin"))
    .map((folder) => join(folder, "../lib"));
  const ofHomes = homesOf(env).flatMap((each) => {
    const others =
      level === "read"
        ? []
        : [...TOOLCHAINS, ...readdirSync(each).filter((name) => !name.startsWith("."))];
    return [...GIT_SETTINGS, ...others]
      .filter((name) => !LOGINS.includes(name))
      .map((name) => join(each, name));
  });
  return [
    ...readable,
    ...readable.flatMap(gitFolderOf),
    ...programs,
    ...libraries,
    ...ofHomes,
  ].filter(existsSync);
}

/** The links on the ways to some paths, each with where it leads. */
export function linksTo(paths: readonly string[]): Map<string, string> {
  const steps = [...new Set(paths.flatMap(foldersDownTo))].filter((step) =>
    lstatSync(step, { throwIfNoEntry: false })?.isSymbolicLink(),
  );
  return new Map(
    steps.map((link) => [
      join(realpathSync.native(dirname(link)), basename(link)),
      realpathSync.native(link),
    ]),
  );
}

/** A worktree or a submodule keeps its repository elsewhere. */
function gitFolderOf(folder: string): string[] {
  const pointer = join(folder, ".git");
  if (!existsSync(pointer) || !statSync(pointer).isFile()) return [];
  const own = resolve(folder, readFileSync(pointer, "utf8").replace("gitdir:", "").trim());
  return [own, dirname(dirname(own))].filter(
    (each) => existsSync(join(each, "HEAD")) && existsSync(join(each, "objects")),
  );
}

/** The sockets of other programs, through which a command could have them act for it. */
export function listeningSockets(): string[] {
  return existing(
    readFileSync("/proc/net/unix", "utf8").match(
      /(?<= 00010000 .* )\/.*|(?<= 0002 01 +\d+ )\/.*/g,
    ) ?? [],
  );
}

/** Those that exist, without their links. */
export function existing(paths: readonly string[]): string[] {
  return [...new Set(paths.filter(existsSync).map((path) => realpathSync.native(path)))];
}
