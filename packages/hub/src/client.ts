// How `lab` and `http` get their server: the hub opens it, and they keep it open.
import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { resolve } from "node:path";

import { attach, type HubRequest } from "./attach.ts";
import type { Welcome } from "./link.ts";

/** Whose config the door gets. Its agents get this process's environment. */
export interface HttpDoorRequest {
  /** Plain JSON for `openHttpDoor`. It is sent again after a loss, with any changes made to it. */
  readonly options: { readonly port: number };
  /** The workspace's root. Default: this process's folder. */
  readonly cwd?: string;
  readonly configFile?: string;
  readonly demo?: boolean;
  /** Called when the hub was lost, and a new one has opened the door again. */
  readonly onReattach?: (url: string) => void;
}

/** The hub's HTTP server for this process. */
export interface HttpDoor extends Welcome {
  readonly url: string;
  /** Resolves after `close`, and rejects if the hub was lost and no new one could open the door. */
  readonly ended: Promise<void>;
  close(): Promise<void>;
}

/** Has the workspace's hub open its HTTP door. It throws a StitchworkError if that fails. */
export async function attachHttpDoor(given: HttpDoorRequest): Promise<HttpDoor> {
  const { options, demo, onReattach } = given;
  const cwd = realpathSync.native(given.cwd ?? process.cwd());
  const configFile = given.configFile && resolve(given.configFile);
  const where = { cwd, roots: [cwd], configFile, demo };
  // A name claims its sessions after a crash, so two servers must not share one.
  const caller = `http-${options.port || randomUUID().slice(0, 8)}`;
  const request: HubRequest = { door: "http", caller, options, ...where };

  let current = await attach(request);
  let isClosed = false;
  const keepOpen = async (): Promise<void> => {
    for (await current.link.closed; !isClosed; await current.link.closed) {
      current = await attach(request);
      if (isClosed) current.link.close();
      else onReattach?.(current.url ?? "");
    }
  };
  const ended = keepOpen();
  const quietEnd = ended.catch(() => {});

  return {
    url: current.url ?? "",
    notices: current.notices,
    ended,
    close() {
      isClosed = true;
      current.link.close();
      return quietEnd;
    },
  };
}
