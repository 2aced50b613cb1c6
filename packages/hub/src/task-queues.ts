import { randomUUID } from "node:crypto";
import { dirname } from "node:path";

import type { Gateway } from "@stitchwork/core";
import { createTaskQueue, type TaskQueue } from "@stitchwork/tasks";

import type { ClientConfig } from "./client-config.ts";
import type { Hello } from "./link.ts";

/** A shell changes these from one command to the next. */
const PASSING_VARIABLES = ["_", "OLDPWD", "PWD", "SHLVL"];

/** The queues of a hub's clients. Each stays after its client has gone, for as long as it has work. */
export class TaskQueues {
  readonly #open = new Map<string, { queue: TaskQueue; users: number }>();

  get hasWork(): boolean {
    return this.#open.size > 0;
  }

  /** Lends a client its queue until `gone`. Commands with the same environment and config share one. */
  lend(
    gateway: Gateway,
    source: ClientConfig,
    { door, caller, configFile }: Hello,
    gone: Promise<void>,
  ): TaskQueue {
    const config = source.current;
    const { project, values } = config;
    const env = Object.entries(config.env).filter(([name]) => !PASSING_VARIABLES.includes(name));
    const key =
      door === "tasks"
        ? JSON.stringify([caller, config.cwd, configFile, config.trusted, values, env])
        : randomUUID();
    // Any folder below one config file has the same config.
    const place = { cwd: project.file ? dirname(project.file) : project.root, configFile };
    const entry = this.#open.get(key) ?? {
      queue: createTaskQueue(gateway, { ...values.tasks, resume: false, config: place }),
      users: 0,
    };
    if (!this.#open.has(key)) {
      source.onChange((read) => entry.queue.reconfigure(read.values.tasks ?? {}));
    }
    this.#open.set(key, entry);
    entry.users++;
    void gone.then(async () => {
      await entry.queue.idle();
      if (--entry.users > 0) return;
      this.#open.delete(key);
      await entry.queue.close();
    });
    return entry.queue;
  }

  /** Leaves their tasks for the next hub. */
  async close(): Promise<void> {
    await Promise.all(this.#open.values().map(({ queue }) => queue.close()));
  }
}
