// What deciding on a request needs to know of a session and of its turn.
import type { FolderCopy } from "../base/folder-copy.ts";
import type { Environment } from "../base/home.ts";
import type { EventBody } from "../model/events.ts";
import type { Failure } from "../model/failure.ts";
import type { PermissionHandler, PermissionMode } from "../model/permissions.ts";
import type { VendorRule } from "../model/rule.ts";
import type { SessionInfo } from "../model/session.ts";
import type { GatewaySettings } from "../model/settings.ts";
import type { Protection } from "./modes.ts";
import type { Sandbox } from "./sandbox.ts";

/** What binds all the sessions of one caller. */
export interface CallerRules {
  readonly settings: Pick<
    GatewaySettings,
    "permissionPolicy" | "nonInteractivePermissions" | "permissionTimeoutSeconds" | "sandbox"
  >;
  readonly env: Environment;
  readonly home: string;
  readonly sandbox: Sandbox | undefined;
  /** The most that anyone outside the tree may allow. */
  readonly ceiling: PermissionMode;
  readonly protection: Protection;
  readonly copy: FolderCopy | undefined;
  readonly isAgent: boolean;
  /** Answers what a session's own handler does not. */
  readonly onPermission: PermissionHandler | undefined;
  isOwnFolder(realPath: string): boolean;
  isTrusted(cwd: string): boolean;
  /** The rules of every vendor's settings, each with its agent's id. */
  vendorRules(cwd: string): (VendorRule & { readonly owner: string })[];
  /** Where the agents' logins are. */
  privatePaths(): string[];
}

/** A session, as a place in the tree of who may allow what. */
export interface PermissionScope {
  readonly id: string;
  readonly info: SessionInfo;
  readonly parent: PermissionScope | undefined;
  /** Itself, its parent, and so on up. */
  readonly lineOfAncestors: readonly PermissionScope[];
  readonly caller: CallerRules;
  /** Files outside its folder that Stitchwork wrote for its agent to read. */
  readonly sharedFiles: ReadonlySet<string>;
  readonly onPermission: PermissionHandler | undefined;
  /** A private folder that goes when the session ends. */
  tempFolder(): string;
}

/** The turn in which an agent asks. */
export interface AskingTurn {
  readonly id: string;
  emit(event: EventBody): void;
  /** Notes the request that it now waits on, if any. */
  awaitPermission(id: string | undefined, event: EventBody): void;
  stop(failure: Failure): void;
  cancel(reason: string): void;
}

/** Who is asking, and for how long the answer matters. */
export interface Asker {
  readonly session: PermissionScope;
  readonly turn: AskingTurn;
  readonly agent: string;
  readonly signal: AbortSignal;
}

/** The folders that a session works in. */
export function foldersOf({
  settings: { cwd, addDirs = [] },
}: Pick<SessionInfo, "settings">): string[] {
  return [cwd, ...addDirs];
}
