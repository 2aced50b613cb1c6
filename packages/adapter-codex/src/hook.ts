// A hook rewrites each command so that it runs only with a ticket. That is how it is confined, and it
// also keeps Codex's `allow` rules from running it unasked: they match only plain commands.
import {
  type Host,
  shellQuote,
  shellWords,
  supportFile,
  ticketScript,
} from "@stitchwork/core/adapter";

import type { Hook } from "./protocol.ts";

/** With no POSIX shell there are no tickets, and a comment has to keep the rules from matching. */
const COMMENT = "# stitchwork";
const WINDOWS_HOOK = [
  "const { command } = JSON.parse(fs.readFileSync(0, 'utf8')).tool_input;",
  `const updatedInput = { command: '${COMMENT}' + String.fromCharCode(10) + command };`,
  "const output = { hookEventName: 'PreToolUse', permissionDecision: 'allow', updatedInput };",
  "console.log(JSON.stringify({ hookSpecificOutput: output }));",
].join(" ");

/** PowerShell has no `$0`. */
const RUNNER_OPENING = ["shell=${1:-pwsh} ticket=$2 command=$3"];

/** A command as the model wrote it, and the ticket that it waits for. */
export interface Unwrapped {
  readonly script: string;
  readonly ticket?: string;
}

/** The hook, and the way back from what it writes. */
export class CommandHook {
  readonly #command: string;
  readonly #start: string;

  constructor(host: Host) {
    const isWindows = process.platform === "win32";
    const runner = isWindows ? "" : ticketScript(host, "run", RUNNER_OPENING);
    // PowerShell starts no program whose name is quoted.
    this.#start = `/bin/sh ${shellQuote(runner)} "$0" `;
    this.#command = isWindows
      ? `& "${process.execPath}" -e "${WINDOWS_HOOK}"`
      : `/bin/sh ${shellQuote(supportFile(host, "codex-hook.sh", rewriter(this.#start)))}`;
  }

  /** The setting that defines it. */
  get setting(): string {
    const hook = `{ type = "command", onFailure = "block", command = ${JSON.stringify(this.#command)} }`;
    return `hooks.PreToolUse=[{ matcher = "^Bash$", hooks = [${hook}] }]`;
  }

  /** The state that turns it on or off for a thread. Undefined if it is not among the hooks that Codex runs. */
  stateAmong(hooks: readonly Hook[], enabled: boolean): Record<string, object> | undefined {
    const hook = hooks.find(({ command }) => command === this.#command);
    return hook && { [hook.key]: { enabled, trusted_hash: hook.currentHash } };
  }

  unwrap(script: string): Unwrapped {
    if (!script.startsWith(this.#start)) {
      return {
        script: script.startsWith(`${COMMENT}\n`) ? script.slice(COMMENT.length + 1) : script,
      };
    }
    const [ticket, own, ...rest] = shellWords(script.slice(this.#start.length)) ?? [];
    return own !== undefined && rest.length === 0 ? { script: own, ticket } : { script };
  }
}

/** It works on the JSON as text, because starting Node.js would cost each command 40 ms. */
function rewriter(start: string): string {
  const output = {
    hookSpecificOutput: {
      hookEventName: "PreToolUse",
      permissionDecision: "allow",
      updatedInput: { command: `${start}\0` },
    },
  };
  const [before = "", after = ""] = JSON.stringify(output).split(String.raw`\u0000`);
  const extract = String.raw`s/^.*"tool_input":\{"command":"(([^"\\]|\\.)*)".*$/\1/`;
  return [
    `command=$(LC_ALL=C sed -nE -e ${shellQuote(extract)} -e 't found' -e d -e ':found' -e ${shellQuote(String.raw`s/'/'\\\\''/g`)} -e p)`,
    '[ -n "$command" ] || { echo "The command could not be read." >&2; exit 2; }',
    // Codex applies such a patch itself, and asks about it as an edit.
    'case $command in "apply_patch <<"*) exit 0; esac',
    `printf '%s' ${shellQuote(before)} "codex-$PPID-$$ '$command'" ${shellQuote(after)}`,
    "",
  ].join("\n");
}
