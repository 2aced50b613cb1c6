// What a repository's config can make git run.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

import { type Environment, resolvePath } from "../base/home.ts";
import { projectFolders } from "../base/project.ts";
import { Git } from "../workspace/git.ts";

/** The settings of a repository's own that name no program, and lead git to no other folder. */
const HARMLESS =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|safecrlf|quotepath|hookspath|sparsecheckout\w*)|extensions\.(objectformat|worktreeconfig|refstorage)|(remote|submodule)\..+\.(url|pushurl|fetch|active|gh-resolved)|(branch|user|init|pull|push|fetch|color|rerere|lfs)\..+|commit\.gpgsign)$/s;
const NAMES_PROGRAM =
  /^(core\.(fsmonitor|pager)|diff\.(external|.+\.(textconv|command))|filter\..+\.(clean|smudge|process)|gpg\.(.+\.)?program|pager\..+)$/s;

interface Setting {
  readonly scope: string;
  readonly file: string;
  readonly key: string;
  readonly value: string;
}

/** Whether reading the repository around a folder runs nothing that an untrusted repository chose. */
export async function isPlainRepository(
  folder: string,
  env: Environment,
  { isTrusted = false } = {},
): Promise<boolean> {
  const [root = folder, ...below] = projectFolders(folder);
  // Any folder can pose as a bare repository.
  if (!existsSync(join(root, ".git")) || below.some((each) => existsSync(join(each, "HEAD")))) {
    return false;
  }
  if (isTrusted) return true;
  try {
    const git = new Git(root, env);
    const own = (await settingsOf(git)).filter(
      ({ scope }) => scope === "local" || scope === "worktree",
    );
    if (!own.every(({ key }) => HARMLESS.test(key))) return false;
    const [common, entries] = await Promise.all([
      git.text(["rev-parse", "--git-common-dir"]),
      git.text(["ls-files", "-s"]),
    ]);
    const hooks =
      own.findLast(({ key }) => key === "core.hookspath")?.value ?? join(common.trim(), "hooks");
    // `git status` also goes into submodules, which have settings of their own.
    return (
      !existsSync(join(resolvePath(root, hooks, env), "post-index-change")) &&
      !/^160000 /m.test(entries)
    );
  } catch {
    return false;
  }
}

/** The files that git takes settings or programs from, whether or not they exist yet. */
export async function filesThatGitRuns(cwd: string, env: Environment): Promise<string[]> {
  const [root = cwd] = projectFolders(cwd);
  if (!existsSync(join(root, ".git"))) return [];
  const settings = await (async () => settingsOf(new Git(root, env)))().catch(() => []);
  const named = settings.flatMap(({ file, key, value }) => {
    const origin = resolvePath(root, file, env);
    if (/^include(if\..+)?\.path$/s.test(key)) {
      return [origin, resolvePath(dirname(origin), value, env)];
    }
    if (key === "core.hookspath") return [origin, resolvePath(root, value, env)];
    const words = NAMES_PROGRAM.test(key) ? value.split(/[\s"']+/) : [];
    return [
      origin,
      ...words
        .map((word) => resolvePath(root, word, env))
        .filter((path) => path !== root && existsSync(path)),
    ];
  });
  return [...new Set(named)];
}

async function settingsOf(git: Git): Promise<Setting[]> {
  const listing = await git.text([
    "config",
    "--list",
    "--includes",
    "--show-scope",
    "--show-origin",
    "-z",
  ]);
  return [...listing.matchAll(/([^\0]+)\0([^\0]*)\0([^\0\n]+)\n?([^\0]*)\0/g)]
    .filter(([, , origin = ""]) => origin.startsWith("file:"))
    .map(([, scope = "", origin = "", key = "", value = ""]) => ({
      scope,
      file: origin.slice("file:".length),
      key,
      value,
    }));
}
