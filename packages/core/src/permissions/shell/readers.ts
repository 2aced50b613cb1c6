// The programs that only read, each with the options that keep it so. Anything else is a command.
import { readGit } from "./git-reader.ts";
import type { Arguments } from "./options.ts";
import { namesOnly, nothing, type Reader, reader, type Reading } from "./reading.ts";

const OPEN_ENDED: Reading = { isOpenEnded: true };

const head = reader({ flags: "qv0", valued: "nc", long: "lines= bytes= quiet verbose" });
const checksum = reader({ flags: "bt", valued: "a" });
const text = reader({}, nothing);
const test: Reader = (args) =>
  args.every((arg) => /^(-[a-hnoprswxzLS]|-(eq|ne|[lg][te]|[no]t)|[^-][^[]*|)$/s.test(arg))
    ? { names: args.filter((_, index) => /^-([b-hprswxLS]|[no]t)$/.test(args[index - 1] ?? "")) }
    : undefined;

const grep = reader(
  {
    flags: "EFGPiwxvcLloqsbHhnTZzaIrR0",
    valued: "emABC",
    long: `extended-regexp fixed-strings perl-regexp regexp= ignore-case word-regexp line-regexp invert-match count color? colour?
      files-with-matches files-without-match max-count= only-matching quiet silent no-messages with-filename no-filename line-number null
      after-context= before-context= context= text binary-files= include= exclude= exclude-dir= recursive line-buffered`,
  },
  (args) => {
    const isRecursive = ["r", "R", "recursive"].some((name) => args.options.has(name));
    // -R follows links, wherever they lead.
    return {
      ...searched(args, { isRecursive, readsIgnored: true }),
      isOpenEnded: args.options.has("R"),
    };
  },
);

const rg = reader(
  {
    flags: "FiSswxvcloqbHInNPUuap0.",
    valued: "egtTmABCMrjd",
    long: `files type-list hidden no-ignore no-ignore-vcs glob= iglob= type= type-not= regexp= fixed-strings ignore-case smart-case case-sensitive
      word-regexp line-regexp invert-match count count-matches files-with-matches files-without-match only-matching quiet line-number no-line-number
      with-filename no-filename heading no-heading column vimgrep json stats color= max-count= max-depth= max-columns= max-columns-preview max-filesize=
      after-context= before-context= context= replace= multiline multiline-dotall pcre2 sort= sortr= text trim null no-messages no-config pretty`,
  },
  (args) => {
    if (args.options.has("files")) return namesOnly(args);
    const readsIgnored = ["u", "no-ignore", "no-ignore-vcs"].some((name) => args.options.has(name));
    return searched(args, { isRecursive: true, readsIgnored });
  },
);

/** A regular expression or a replacement, up to the delimiter. A bracket could hide that from us. */
const SED_TEXT = String.raw`(?:(?!\k<end>)[^\\[\n]|\\.|\[(?:(?!\k<end>)[^\\[\]\n^]|\[:\w+:\]|\^(?!\]))+\])*`;
const SED_ADDRESS = String.raw`(?:\+?\d+|\$|/(?:[^/\\[\n]|\\.|\[(?:[^/\\[\]\n^]|\[:\w+:\]|\^(?!\]))+\])*/I?)`;
const SED_STEP = new RegExp(
  String.raw`\s*(?:${SED_ADDRESS}(?:,${SED_ADDRESS})?)?!?\s*(?:\{|(?:[pdq=]|s(?<end>[/|#,])${SED_TEXT}\k<end>${SED_TEXT}\k<end>[gpiI\d]*)?\s*(?:[;}]|$))`,
  "gy",
);

const sed = reader(
  { flags: "nEr", valued: "e", long: "quiet regexp-extended" },
  ({ operands, options }) => {
    const scripts = options.get("e") ?? operands.splice(0, 1);
    return scripts.every((script) => script.replace(SED_STEP, "") === "")
      ? { files: operands }
      : undefined;
  },
);

const FIND_FLAG =
  /^(!|\(|\)|-(a|o|and|or|not|print0?|prune|empty|depth|xdev|quit|ls|true|false|readable|writable|executable))$/;
const FIND_VALUED =
  /^-(i?(name|path|wholename|regex)|regextype|type|m(in|ax)depth|size|[acm](time|min)|newermt|perm|user|printf)$/;

const find: Reader = (args) => {
  const start = args.findIndex((arg) => /^[-!(]/.test(arg));
  const names = args.slice(0, start < 0 ? undefined : start);
  const rest = args.slice(names.length);
  let isOpenEnded = false;
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (FIND_VALUED.test(arg)) rest.shift();
    else if (arg === "-newer") names.push(rest.shift() ?? "");
    else if (arg === "-exec") {
      const command = rest.splice(0, rest.findIndex((word) => word === ";" || word === "+") + 1);
      if (!readingOf(command.slice(0, -1))) return undefined;
      isOpenEnded = true;
    } else if (!FIND_FLAG.test(arg)) return undefined;
  }
  return { names, isOpenEnded };
};

const xargs: Reader = (args) => {
  const rest = [...args];
  while (/^-([0r]|[nILdP].*)$/s.test(rest[0] ?? "")) {
    rest.splice(0, /^-[nILdP]$/.test(rest[0] ?? "") ? 2 : 1);
  }
  return readingOf(rest) && OPEN_ENDED;
};

/** A project may choose which version of these runs, and so what runs. */
const version: Reader = (args) =>
  /^(--version|-[vV]|version)$/.test(args.join(" ")) ? OPEN_ENDED : undefined;

const READERS = new Map<string, Reader>(
  Object.entries({
    ...Object.fromEntries(
      "node npm pnpm yarn bun deno python python3 pip pip3 go cargo rustc ruby java gcc make"
        .split(" ")
        .map((name) => [name, version]),
    ),
    head,
    tail: head,
    grep,
    egrep: grep,
    fgrep: grep,
    rg,
    sed,
    find,
    xargs,
    git: readGit,
    md5sum: checksum,
    sha1sum: checksum,
    sha256sum: checksum,
    shasum: checksum,
    cksum: checksum,
    true: text,
    false: text,
    ":": text,
    basename: text,
    dirname: text,
    seq: text,
    whoami: text,
    test,
    "[": (args) => test(args.slice(0, -1)),
    echo: nothing,
    read: () => OPEN_ENDED,
    set: () => OPEN_ENDED,
    continue: text,
    break: text,
    exit: text,
    printf: ([format = ""]) => (/^(?!-)([^%]|%%|%-?\d*s)*$/s.test(format) ? {} : OPEN_ENDED),
    cd: reader({}, ({ operands }) => (operands.length === 1 ? { names: operands } : undefined)),
    pwd: reader({ flags: "LP" }, nothing),
    uname: reader({ flags: "asrmn" }, nothing),
    date: reader({ flags: "u" }, ({ operands }) =>
      operands.every((it) => it.startsWith("+")) ? {} : undefined,
    ),
    which: reader({ flags: "a" }, nothing),
    type: reader({ flags: "at" }, nothing),
    command: ([flag]) => (flag === "-v" ? {} : undefined),
    tr: reader({ flags: "cds" }, nothing),
    ls: reader(
      {
        flags: "aAlhRtrS1dFGinpsucXvogCmx",
        long: "all almost-all color? group-directories-first sort= time-style= human-readable recursive",
      },
      namesOnly,
    ),
    tree: reader(
      {
        flags: "adfFChspDit",
        valued: "LIP",
        long: "dirsfirst noreport prune gitignore charset= filelimit=",
      },
      namesOnly,
    ),
    du: reader(
      {
        flags: "shackm",
        valued: "d",
        long: "max-depth= exclude= summarize human-readable",
      },
      namesOnly,
    ),
    stat: reader(
      {
        flags: "t",
        valued: "c",
        long: "format= printf=",
      },
      namesOnly,
    ),
    file: reader(
      {
        flags: "bi",
        long: "brief mime mime-type",
      },
      namesOnly,
    ),
    wc: reader(
      {
        flags: "lwcmL",
        long: "lines words bytes chars",
      },
      namesOnly,
    ),
    realpath: reader({ flags: "ems" }, namesOnly),
    readlink: reader({ flags: "fem" }, namesOnly),
    cat: reader({
      flags: "AbeEnstTv",
      long: "number show-all",
    }),
    tac: reader({}),
    nl: reader({ valued: "bnswvi" }),
    od: reader({
      flags: "bcx",
      valued: "AtNj",
    }),
    hexdump: reader({
      flags: "Cc",
      valued: "ns",
    }),
    cut: reader({
      flags: "s",
      valued: "bcdf",
      long: "delimiter= fields= complement",
    }),
    paste: reader({
      flags: "s",
      valued: "d",
    }),
    column: reader({
      flags: "t",
      valued: "s",
    }),
    comm: reader({ flags: "123" }),
    cmp: reader({ flags: "sl" }),
    sort: reader({
      flags: "bdfghnruVsz",
      valued: "kt",
      long: "reverse unique numeric-sort",
    }),
    uniq: reader(
      {
        flags: "cdiu",
        long: "count",
      },
      ({ operands }) => (operands.length < 2 ? { files: operands } : undefined),
    ),
    diff: reader(
      {
        flags: "uqrNwbBiy",
        valued: "Ux",
        long: "brief unified? color? exclude=",
      },
      ({ operands }) => ({
        files: operands,
        isOpenEnded: true,
      }),
    ),
    jq: reader(
      {
        flags: "rcenSsMj",
        long: "raw-output compact-output sort-keys slurp",
      },
      ({ operands: [filter = "", ...files] }) => ({
        files,
        isOpenEnded: /(?<![.\w])(env|import|include)\b|\$\s*ENV/.test(filter),
      }),
    ),
    awk: reader({ valued: "Fv" }, ({ operands: [program = "", ...files] }) =>
      /system|getline|@|printf?\b("[^"]*"|[^";}])*[>|]/.test(program)
        ? undefined
        : {
            files,
            isOpenEnded: true,
          },
    ),
  } satisfies Record<string, Reader>),
);

/** What a program with these arguments looks at, if it is known only to read. */
export function readingOf([program = "", ...args]: readonly string[]): Reading | undefined {
  return READERS.get(program)?.(args);
}

function searched(
  { operands, options }: Arguments,
  { isRecursive, readsIgnored }: Record<"isRecursive" | "readsIgnored", boolean>,
): Reading {
  const valuesOf = (...names: string[]): string[] =>
    names.flatMap((name) => options.get(name) ?? []);
  const given = valuesOf("e", "regexp");
  const patterns = given.length > 0 ? given : operands.splice(0, 1);
  if (!isRecursive) return { files: operands };
  const pattern = valuesOf("v", "invert-match").length > 0 ? "" : patterns.join("|");
  const search = { pattern, globs: valuesOf("g", "glob", "iglob"), readsIgnored };
  return { files: operands.length > 0 ? operands : ["."], search };
}
