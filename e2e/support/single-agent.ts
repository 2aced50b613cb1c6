// A throwaway user who has one agent.
import { execFile } from "node:child_process";
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";

import {
  type Adapter,
  createGateway,
  type Gateway,
  type GatewayOptions,
  type RunOptions,
  type RunResult,
} from "@stitchwork/core";
import { afterAll, beforeEach, expect, onTestFinished } from "vitest";

import type { Dialect, ModelServer } from "./model-server.ts";
import { createSandbox, type Sandbox } from "./sandbox.ts";

export interface SingleAgent {
  readonly sandbox: Sandbox;
  readonly model: ModelServer;
  readonly cwd: string;
  readonly gateway: Gateway;
  /** Another gateway of the same user. Its `env` adds to the user's. */
  readonly another: (options?: Partial<GatewayOptions>) => Gateway;
  readonly run: (
    request?: RunOptions & { readonly prompt?: string },
    on?: Gateway,
  ) => Promise<RunResult>;
  /** Adds text, or JSON, to a file: in the project, under `~/`, or by its full path. */
  readonly put: (file: string, content: string | object) => void;
  /** Runs any program as this user, by default in the project, and gives its stdout. */
  readonly exec: (
    command: string,
    args: string[],
    where?: { cwd?: string; env?: object },
  ) => Promise<string>;
  /** Runs the vendor's CLI in the project, outside any gateway, and gives its stdout. */
  readonly cli: (...args: string[]) => Promise<string>;
}

/** A new user for one test, which may change the vendor's settings or count its records. */
export function singleAgent(
  adapter: Adapter,
  dialect: Dialect,
  options?: Partial<GatewayOptions>,
): Promise<SingleAgent> {
  return createUser(adapter, dialect, options, onTestFinished);
}

/** One user for a whole file, whose agent stays warm. No process may outlive the last test. */
export async function sharedAgent(
  adapter: Adapter,
  dialect: Dialect,
  options?: Partial<GatewayOptions>,
): Promise<SingleAgent> {
  const user = await createUser(adapter, dialect, { warm: {}, ...options }, afterAll);
  beforeEach(async () => {
    user.model.reset();
    await user.gateway.clearHolds();
  });
  // Hooks run last first, so this comes before the user is removed.
  afterAll(async () => {
    await user.gateway.close();
    expect(user.sandbox.processes()).toEqual([]);
  });
  return user;
}

async function createUser(
  adapter: Adapter,
  dialect: Dialect,
  firstOptions: Partial<GatewayOptions> | undefined,
  atEnd: (tearDown: () => Promise<void>) => void,
): Promise<SingleAgent> {
  const { id: agent } = adapter;
  const sandbox = await createSandbox([dialect]);
  const cwd = sandbox.project();
  const gateways: Gateway[] = [];
  atEnd(async () => {
    await Promise.all(gateways.map((gateway) => gateway.close()));
    await sandbox.close();
  });

  function another(options: Partial<GatewayOptions> = {}): Gateway {
    const env = { ...sandbox.env, ...options.env };
    const warm = { spares: false };
    const gateway = createGateway({ adapters: [adapter], cwd, warm, ...options, env });
    gateways.push(gateway);
    return gateway;
  }
  const exec: SingleAgent["exec"] = async (command, args, { cwd: folder = cwd, env } = {}) => {
    const options = { cwd: folder, env: { ...sandbox.env, PWD: folder, ...env } };
    const running = promisify(execFile)(command, args, options);
    running.child.stdin?.end();
    return (await running).stdout;
  };
  const gateway = another(firstOptions);
  return {
    sandbox,
    model: sandbox.model(agent),
    cwd,
    gateway,
    another,
    run: (request, on = gateway) => on.run({ agent, prompt: "Go", ...request }),
    put(file, content) {
      const path = resolve(cwd, file.replace(/^~/, sandbox.home));
      mkdirSync(dirname(path), { recursive: true });
      appendFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    },
    exec,
    cli: (...args) => exec(agent, args),
  };
}
