// Lines of JSON to and from a child process, with as little work as can be.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { splitLines } from "@stitchwork/core/base";

const SETTLE_MS = 15_000;
const IDLE_MS = 20_000;

// oxlint-disable-next-line typescript/no-explicit-any -- each protocol's messages have their own shape
export type Message = any;

/** Where a process runs. */
export interface Place {
  readonly env: Record<string, string>;
  readonly cwd: string;
}

export interface Peer {
  readonly pid: number;
  send(message: object): void;
  /** Shows `matches` every message until it accepts one. */
  next(matches: (message: Message) => boolean): Promise<Message>;
  call(method: string, params?: object): Promise<Message>;
  close(): Promise<void>;
}

export function startPeer([command = "", ...args]: readonly string[], { env, cwd }: Place): Peer {
  const child = spawn(command, args, { env, cwd, stdio: ["pipe", "pipe", "ignore"] });
  const waiting = new Map<(message: Message) => boolean, PromiseWithResolvers<Message>>();
  let lastId = 0;

  const take = (line: string): void => {
    const message = JSON.parse(line);
    for (const [matches, { resolve }] of waiting) {
      if (matches(message) && waiting.delete(matches)) resolve(message);
    }
  };
  child.stdout.setEncoding("utf8").on("data", splitLines(take));
  child.on("close", () => {
    for (const { reject } of waiting.values()) reject(new Error(`${command} ended too soon.`));
  });

  const peer: Peer = {
    pid: child.pid ?? 0,
    send: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`),
    next(matches) {
      const reply = Promise.withResolvers<Message>();
      waiting.set(matches, reply);
      return reply.promise;
    },
    async call(method, params = {}) {
      const id = ++lastId;
      peer.send({ jsonrpc: "2.0", id, method, params });
      const { result, error } = await peer.next((reply) => reply.id === id && !reply.method);
      if (error) throw new Error(error.message);
      return result;
    },
    close: () => stop(child),
  };
  return peer;
}

export async function stop(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, "exit");
}

/** The first match in a line that a process prints. */
export function printed(child: ChildProcess, pattern: RegExp): Promise<string> {
  return new Promise((resolve, reject) => {
    const look = splitLines((line) => {
      const found = pattern.exec(line)?.[1];
      if (found) resolve(found);
    });
    child.stdout?.setEncoding("utf8").on("data", look);
    child.on("exit", () => reject(new Error(`${child.spawnargs.join(" ")} ended too soon.`)));
  });
}

/** The resident memory of some processes. */
export function mebibytesOf(pids: readonly (number | string)[]): number {
  const sizes = pids.map((pid) =>
    /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8")),
  );
  return sizes.reduce((sum, kibibytes) => sum + Number(kibibytes?.[1] ?? 0), 0) / 1024;
}

/** The share of one core that some processes take, once V8 has tidied up after their start. */
export async function idleCpuPercent(pids: readonly (number | string)[]): Promise<number> {
  const usedMs = (): number => pids.reduce<number>((sum, pid) => sum + cpuMs(pid), 0);
  await sleep(SETTLE_MS);
  const before = usedMs();
  await sleep(IDLE_MS);
  return (100 * (usedMs() - before)) / IDLE_MS;
}

function cpuMs(pid: number | string): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15);
  return 10 * (Number(user) + Number(system));
}
