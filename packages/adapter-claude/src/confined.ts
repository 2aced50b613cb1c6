import { dirname } from "node:path";

import { shellQuote } from "@stitchwork/core/adapter";

/** A line for Claude Code's shell that runs a command with a launcher, and keeps what that shell promises. */
export function confined(command: string, launcher: string): string {
  const folder = shellQuote(dirname(launcher));
  // Where there is no ripgrep, a function of that shell has Claude Code's own program play it.
  const ripgrep = `typeset -f rg >/dev/null && ln -sf "$CLAUDE_CODE_EXECPATH" ${folder}/rg;`;
  const run = (script: string): string =>
    `${ripgrep} PATH="$PATH:"${folder} /bin/sh ${shellQuote(launcher)} ${shellQuote(script)}`;
  if (!/\b(cd|pushd)\b/.test(command)) return run(command);

  // A `cd` holds for the commands that follow.
  const note = `${folder}/$$.folder`;
  const noting = run(`trap 'pwd >&9' EXIT\n${command}`);
  return `${noting} 9>${note}; _code=$?; read -r _folder < ${note} && cd -- "$_folder" 2>/dev/null; (exit $_code)`;
}
