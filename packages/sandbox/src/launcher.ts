// Writes the script that runs a command in its sandbox, and tells the model what was blocked.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

import type { Bounds, Launcher } from "@stitchwork/core";
import { shellQuote } from "@stitchwork/core/adapter";

import { bubblewrapArguments } from "./bubblewrap.ts";
import { proxyVariables, scrubbing, variablesOf } from "./environment.ts";
import { openProxy } from "./proxy.ts";

const HIDDEN =
  "# Stitchwork's sandbox hides this file. Unless a rule denies it, allowing Read(its path) shows it.\n";
/** The sandbox has a network of its own, so any port is free. */
const BRIDGE_PORT = 39_128;

/** Some CLIs bring their own ripgrep, from a folder that is out of sight. */
const LENT_RIPGREP =
  '--ro-bind-try "$(command -v rg || echo /rg)" /run/stitchwork/rg --setenv PATH "$PATH:/run/stitchwork"';

/** What programs print when they are blocked, and what would allow it. */
const SIGNS = {
  "[Rr]ead-only file system|EROFS|[Dd]evice or resource busy|EBUSY|Operation not permitted":
    "Commands write only in their folders, and never to .git or an agent's settings. sandbox.allowWrite in the config adds a folder.",
  "Could not resolve host|ENOTFOUND|EAI_AGAIN|failure in name resolution|[Nn]etwork is unreachable|ENETUNREACH|dial (tcp|udp)":
    "Commands have no network. sandbox.allowDomains in the config adds a host.",
  "(^|[^[:alnum:]])/[^ ]*/\\.[^ ]*.*Permission denied|EACCES.*/\\.":
    "Commands cannot read logins, keys and the other hidden files of the home folder. Allowing Read(its path) shows one.",
};

export async function writeLauncher(
  program: string,
  bounds: Bounds,
  folder: string,
): Promise<Launcher> {
  const put = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const notes = put("notes", "");
  const socket = join(folder, "proxy");
  const isLinux = process.platform === "linux";
  const refuse = (host: string): void =>
    appendFileSync(
      notes,
      `The sandbox blocked the host ${host}. sandbox.allowDomains in the config would allow it.\n`,
    );
  const proxy =
    bounds.allowDomains.length > 0
      ? await openProxy(isLinux ? { path: socket } : { host: "127.0.0.1", port: 0 }, bounds, refuse)
      : undefined;

  // Git would show a hidden file as changed, with its committed lines.
  const attributes = put(
    "attributes",
    bounds.denied
      .flatMap((path) =>
        ["", "/**"].map((rest) => `${JSON.stringify(`**/${basename(path)}${rest}`)} -diff\n`),
      )
      .join(""),
  );
  const variables = {
    ...variablesOf(bounds, isLinux ? "/tmp" : bounds.temp, attributes),
    ...(proxy && proxyVariables(proxy.port ?? BRIDGE_PORT)),
  };
  let line: string;
  if (isLinux) {
    const notice = put("hidden", HIDDEN);
    const { args, sockets } = bubblewrapArguments(bounds, {
      notice,
      files: [attributes, ...(proxy ? [socket] : [])],
    });
    const shell = ["--", "bash", "-c", ...(proxy ? [bridgeTo(socket), "bash"] : [])];
    const lent = bounds.level === "open" ? "" : LENT_RIPGREP;
    const masks = sockets.map((path) => maskIfPresent(path, notice)).join("");
    line = `stitchwork_command=$1; set --; ${masks}${quoted([program, ...args])} "$@" ${lent} ${quoted(shell)} "$stitchwork_command"`;
  } else {
    const { seatbeltLine } = await import("./seatbelt.ts");
    line = `STITCHWORK_COMMAND=$1 ${seatbeltLine(bounds, [attributes], proxy?.port)}`;
  }

  const script = [
    ...scrubbing(bounds),
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellQuote(value)}`),
    ...(bounds.level === "write" ? explaining(line, bounds, folder) : [line]),
  ];
  return {
    path: put("run", `${script.join("\n")}\n`),
    notes: () => (existsSync(notes) ? readFileSync(notes, "utf8").split("\n").filter(Boolean) : []),
    close: () => proxy?.close(),
  };
}

/** Its program may end before the command starts, and bubblewrap cannot cover a file that has gone. */
function maskIfPresent(socket: string, notice: string): string {
  return `[ -e ${shellQuote(socket)} ] && set -- "$@" ${quoted(["--ro-bind", notice, socket])}; `;
}

function quoted(words: readonly string[]): string {
  return words.map(shellQuote).join(" ");
}

/** A script that leads a port of the sandbox's loopback to the proxy, and then runs the command. */
function bridgeTo(socket: string): string {
  const listening = `*:${BRIDGE_PORT.toString(16).toUpperCase()}*`;
  return [
    // From its folder, since the whole path may be too long for a socket.
    `(cd ${shellQuote(dirname(socket))} && exec socat TCP-LISTEN:${BRIDGE_PORT},bind=127.0.0.1,fork UNIX-CONNECT:${basename(socket)}) </dev/null >/dev/null 2>&1 &`,
    `until [[ $(</proc/net/tcp) == ${listening} ]]; do kill -0 $! || exit 126; done`,
    'exec bash -c "$1"',
  ].join("\n");
}

/** Runs a line, and adds to its output what the sandbox seems to have blocked. */
function explaining(line: string, { reserved }: Bounds, folder: string): string[] {
  const notes = shellQuote(join(folder, "notes"));
  return [
    `log=${shellQuote(folder)}/$$`,
    `known=$(wc -l < ${notes})`,
    `{ ${line}; echo $? > "$log.code"; } 2>&1 | tee "$log"`,
    'explain() { sign=$(grep -aE -m1 "$1" "$log") && printf \'The sandbox may have blocked this: %.300s. %s\\n\' "$sign" "$2"; }',
    `if grep -aqE ${shellQuote(Object.keys(SIGNS).join("|"))} "$log"; then`,
    ...Object.entries(SIGNS).map(
      ([sign, remedy]) => `  explain ${shellQuote(sign)} ${shellQuote(remedy)} >> ${notes}`,
    ),
    "fi",
    `[ -s ${notes} ] && awk -v known="$known" 'NR > known + 0 && !seen[$0]++' ${notes}`,
    `for path in ${quoted(reserved.filter((path) => !existsSync(path)))}; do`,
    '  [ -e "$path" ] && echo "The sandbox does not let commands make $path. It is renamed to $path.blocked."',
    "done",
    'read -r code < "$log.code"',
    'rm -f "$log" "$log.code"',
    'exit "${code:-1}"',
  ];
}
