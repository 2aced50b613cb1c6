// What a command line of Codex's will really run.
import { delimiter, dirname, isAbsolute, win32 } from "node:path";

import { type Environment, shellWords } from "@stitchwork/core/adapter";

const SYSTEM_FOLDER =
  /^((\/usr(\/local)?|\/opt\/(homebrew|local)|\/home\/linuxbrew\/\.linuxbrew|\/run\/current-system\/sw|\/nix\/store\/[^/.][^/]*|\/etc\/profiles\/per-user\/\w[^/]*)?\/bin|\/(opt|usr\/local)\/microsoft\/powershell\/\d+|[A-Z]:\\(Program Files\\PowerShell\\\d+|Windows\\System32\\WindowsPowerShell\\v1\.0))$/i;
const POSIX_SHELL = /^(ba|da|z)?sh$/;
const POWERSHELL = /^(pwsh|powershell)(\.exe)?$/i;

/** One command, with nothing that PowerShell and a POSIX shell read differently. */
const PLAIN_COMMAND = /^\w[\w.-]*( +[\w./=+-]+)*$/;
/** A colon anywhere but after a drive's letter could name variables or the registry. */
const PATH = String.raw`(?:[A-Za-z]:[\\/])?[\w.][\w./\\-]*|/[\w./-]*`;
const READ = new RegExp(
  String.raw`^(?:Get-Content|gc|type|Get-ChildItem|gci|dir)(?: +-(?:Raw|Force|Name|File|Directory|(?:Literal)?Path|(?:TotalCount|Head|Tail) +\d+))*(?: +(?:(${PATH})|'(${PATH})'|"(${PATH})"))?(?: +-(?:Raw|Force|Name|File|Directory|(?:TotalCount|Head|Tail) +\d+))*$`,
  "i",
);

/** A shell and the script that it is given. */
export interface ShellCall {
  /** The words before the script. */
  readonly start: string[];
  readonly script: string;
  readonly language: "posix" | "powershell" | undefined;
}

/** The model may name any program as its shell, and only a real one runs the script as written. */
export function shellCallOf(line: string, env: Environment): ShellCall | undefined {
  const start = shellWords(line) ?? [];
  const script = start.pop();
  const [shell = "", ...flags] = start;
  if (!script || !/^-(l?c|command)$/i.test(flags.at(-1) ?? "")) return undefined;

  const folder = isAbsolute(shell) ? dirname(shell) : win32.dirname(shell);
  const isUsers =
    isAbsolute(shell) && (shell === env.SHELL || env.PATH?.split(delimiter).includes(folder));
  const name = isUsers || SYSTEM_FOLDER.test(folder) ? win32.basename(shell) : "";
  if (POSIX_SHELL.test(name) && flags.length === 1) return { start, script, language: "posix" };
  const isPowerShell =
    POWERSHELL.test(name) && flags.slice(0, -1).every((flag) => /^-No(Profile|Logo)$/i.test(flag));
  return { start, script, language: isPowerShell ? "powershell" : undefined };
}

/** Whether a POSIX shell's reading of a script is right. */
export function readsAsPosix(language: ShellCall["language"], script: string): boolean {
  return language === "posix" || (language === "powershell" && PLAIN_COMMAND.test(script));
}

/** The file or folder that a PowerShell script does nothing but read. */
export function pathReadBy(script: string): string | undefined {
  const found = READ.exec(script);
  return found ? (found.slice(1).find(Boolean) ?? ".") : undefined;
}
