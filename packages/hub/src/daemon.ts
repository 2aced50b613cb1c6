// A hub's life: it wins the workspace, listens, and ends shortly after its last client and its last task.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";

import { memoryJournal, sqliteJournal, StitchworkError } from "@stitchwork/core";

import manifest from "../../../package.json" with { type: "json" };
import { Hub } from "./hub.ts";
import { type Hello, Link, refusalOf, socketName } from "./link.ts";
import { isHubFolder, removeHubFolder, workspaceAt, writeHubRecord } from "./workspace.ts";

const FIRST_CLIENT_MS = 10_000;
/** A client that restarts within this time finds its turns still running. */
const GRACE_MS = 750;
/** After a crash, the time that its clients have to claim their sessions before another can. */
const REUNION_MS = 1000;

/** The hub of the workspace whose folder is this process's. With no roots, it is a private one. */
export class Daemon {
  readonly #workspace = workspaceAt(process.cwd());
  readonly #roots: readonly string[];
  readonly #hub: Hub;
  readonly #server = createServer((socket) => void this.#serve(new Link(socket)));
  /** A subagent's own clients are not here, or a tree would keep itself alive. */
  readonly #clients = new Set<Link>();
  readonly #stopping = Promise.withResolvers<void>();
  #idle = setTimeout(() => this.stop(), FIRST_CLIENT_MS);

  /** It throws `JOURNAL_IN_USE` if another hub has won. */
  constructor(roots: readonly string[]) {
    const { id, folder, journalPath } = this.#workspace;
    if (!isHubFolder(folder, roots)) {
      const message =
        "A hub is not started by hand. `stitchwork serve`, `lab` and `http` start one when they need it.";
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
    this.#roots = roots;
    this.#hub =
      roots.length > 0
        ? new Hub(sqliteJournal(journalPath), folder, id)
        : new Hub(memoryJournal(), folder, randomUUID());
  }

  async listen(): Promise<void> {
    const { folder } = this.#workspace;
    const { version } = manifest;
    chmodSync(folder, 0o700);
    const record = { instanceId: randomUUID(), pid: process.pid, version, roots: this.#roots };
    writeHubRecord(this.#workspace, record);
    // A hub that was killed has left its socket behind.
    if (process.platform !== "win32" && existsSync(socketName(folder))) {
      rmSync(socketName(folder));
      this.#hub.holdDoors(REUNION_MS);
    }
    await once(this.#server.listen(socketName(folder)), "listening");
  }

  stop(): void {
    // The socket goes before the journal's lock does, so it is never the next hub's that goes.
    this.#server.close();
    this.#stopping.resolve();
  }

  /** Resolves once it has been stopped and has ended its agents. */
  async end(): Promise<void> {
    await this.#stopping.promise;
    try {
      await this.#hub.close();
    } finally {
      // Windows deletes no folder that a process works in.
      process.chdir(dirname(this.#workspace.folder));
      if (this.#roots.length === 0) removeHubFolder(this.#workspace);
    }
  }

  async #serve(link: Link): Promise<void> {
    try {
      const hello = await link.next<Hello>();
      if (!hello || !this.#server.listening) return link.close();
      if (hello.version !== manifest.version) return this.#giveWay(hello.version, link);
      if (!hello.token) this.#stayFor(link);
      await this.#hub.admit(hello, link);
    } catch (error) {
      link.send({ error: refusalOf(error) });
      link.close();
    }
  }

  /** An idle hub ends, so that the client starts one of its own version. */
  #giveWay(version: string, link: Link): void {
    if (this.#clients.size > 0 || this.#hub.hasWork) {
      const message = `This workspace's hub runs Stitchwork ${manifest.version}, and this is ${version}. Close the other MCP clients and labs of the workspace and let its tasks end, then try again.`;
      throw new StitchworkError("HUB_VERSION_MISMATCH", message, { retryable: true });
    }
    this.stop();
    link.close();
  }

  #stayFor(link: Link): void {
    clearTimeout(this.#idle);
    this.#clients.add(link);
    void link.closed.then(() => {
      this.#clients.delete(link);
      if (this.#clients.size === 0) this.#stopWhenIdle();
    });
  }

  #stopWhenIdle(): void {
    this.#idle = setTimeout(
      () => (this.#hub.hasWork ? this.#stopWhenIdle() : this.stop()),
      GRACE_MS,
    );
  }
}
