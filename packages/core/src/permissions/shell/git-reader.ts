import type { Arguments } from "./options.ts";
import { namesOnly, type Reader, reader, type Reading } from "./reading.ts";

const DIFF = `stat? shortstat numstat name-only name-status summary patch no-patch raw cached staged check quiet exit-code color? no-color
  unified? word-diff? diff-filter= no-ext-diff no-textconv no-renames find-renames? ignore-all-space ignore-space-change minimal patience histogram
  function-context relative compact-summary dirstat? merge-base`;
const LOG = `oneline graph decorate? no-decorate all branches? tags? remotes? format? pretty? abbrev-commit abbrev? date= since= after= until= before= author=
  committer= grep= max-count= skip= reverse merges no-merges first-parent follow left-right count regexp-ignore-case topo-order date-order`;
const REFS =
  "list all remotes verbose show-current sort= format= color? no-color contains? merged? no-merged? points-at=";

const history = reader(
  { flags: "puswbiz0", valued: "nSG", attached: "UMCL", long: `${DIFF} ${LOG}` },
  (args) => ({
    // "HEAD:src/a.ts" and "-L1,9:src/a.ts" name a file too.
    files: [...args.operands, ...(args.options.get("L") ?? [])].map((operand) =>
      operand.replace(/^[^:]+:/, ""),
    ),
  }),
);

/** With an operand, and nothing that says "list", these make a branch or a tag. */
function listing({ operands, options }: Arguments): Reading | undefined {
  const lists = ["l", "list", "contains", "merged", "no-merged"].some((name) => options.has(name));
  return lists || operands.length === 0 ? {} : undefined;
}

/** A subcommand that reads only when its first argument is one of these. */
function only(actions: readonly (string | undefined)[], rest: Reader): Reader {
  return ([action, ...args]) => (actions.includes(action) ? rest(args) : undefined);
}

const ACTIONS = new Map<string, Reader>(
  Object.entries({
    log: history,
    show: history,
    diff: history,
    "rev-list": history,
    status: reader(
      {
        flags: "sbz",
        attached: "u",
        long: "short branch porcelain? untracked-files? ignored? long no-renames",
      },
      namesOnly,
    ),
    shortlog: reader(
      {
        flags: "sne",
        long: LOG,
      },
      namesOnly,
    ),
    blame: reader({
      flags: "wsel",
      valued: "L",
      long: "porcelain line-porcelain date=",
    }),
    grep: reader(
      {
        flags: "nilLwcvEFPIhHo0",
        valued: "eABC",
        long: "line-number ignore-case count name-only files-with-matches cached heading break color? no-color",
      },
      ({ operands, options }) => {
        const pattern = (options.get("e") ?? operands.splice(0, 1)).join("|");
        return {
          files: [".", ...operands],
          search: { pattern: options.has("v") ? "" : pattern },
        };
      },
    ),
    "ls-files": reader(
      {
        flags: "cdmoiszt",
        long: "cached deleted modified others ignored stage exclude-standard directory full-name error-unmatch",
      },
      namesOnly,
    ),
    "ls-tree": reader(
      {
        flags: "rdtlz",
        long: "name-only long full-tree",
      },
      namesOnly,
    ),
    "cat-file": reader({ flags: "ptse" }, ({ operands }) => history(operands)),
    "check-ignore": reader({ flags: "vq" }, namesOnly),
    "rev-parse": reader(
      {
        flags: "q",
        long: "show-toplevel show-prefix git-dir is-inside-work-tree abbrev-ref short? verify quiet symbolic-full-name",
      },
      namesOnly,
    ),
    "merge-base": reader({ long: "is-ancestor" }, namesOnly),
    describe: reader({ long: "tags always long abbrev? exact-match" }, namesOnly),
    "show-ref": reader({ long: "heads tags verify quiet" }, namesOnly),
    "for-each-ref": reader({ long: "sort= format= count=" }, namesOnly),
    branch: reader(
      {
        flags: "arv",
        long: REFS,
      },
      listing,
    ),
    tag: reader(
      {
        flags: "l",
        attached: "n",
        long: REFS,
      },
      listing,
    ),
    remote: only([undefined, "-v", "get-url"], (args) =>
      args.length < 2 && !/^(?!origin|upstream)./.test(args[0] ?? "") ? {} : undefined,
    ),
    stash: only(["list", "show"], history),
    reflog: (args) =>
      args.some((arg) => /^(expire|delete|drop|write)$/.test(arg)) ? undefined : history(args),
    worktree: only(["list"], reader({ long: "porcelain" }, namesOnly)),
    config: only(["--get"], (args) =>
      /^(user|core|branch|init)\.[\w./-]+$/.test(args.join(" ")) ? {} : undefined,
    ),
  } satisfies Record<string, Reader>),
);

export const readGit: Reader = ([first = "", ...rest]) => {
  if (/^(--no-pager|-P|--no-optional-locks)$/.test(first)) return readGit(rest);
  if (first === "--version") return {};
  if (first === "-c") {
    return /^(color\.\w+|core\.quotepath)=\w+$/i.test(rest[0] ?? "")
      ? readGit(rest.slice(1))
      : undefined;
  }
  if (first === "-C") {
    const [folder = "", ...args] = rest;
    const { files, names = [], ...reading } = readGit(args) ?? {};
    const within = (path: string): string => (path.startsWith("/") ? path : `${folder}/${path}`);
    // It may be another repository, with a config of its own.
    return "usesGit" in reading
      ? {
          ...reading,
          files: files?.map(within),
          names: [folder, ...names.map(within)],
          isOpenEnded: true,
        }
      : undefined;
  }
  const reading = ACTIONS.get(first)?.(rest);
  return reading && { ...reading, usesGit: true };
};
