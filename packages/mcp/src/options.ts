import type { TaskQueue } from "@stitchwork/tasks";

import type { ToolChoice } from "./greeting.ts";

/** Options of `createMcpServer`. */
export interface McpOptions extends ToolChoice {
  /** A queue on the same gateway. With it, the tools for runs include three for tasks. */
  readonly tasks?: TaskQueue;
  /** The session that the client is. The gateway must then be `within` that session. */
  readonly sessionId?: string;
  /** How results show a client that is no session. */
  readonly root?: { readonly id: string; readonly cwd: string };
  /** Whether permission requests of runs may go to the person at the client. Default true. */
  readonly elicit?: boolean;
  /** How long a run may take before its call returns a turn id. Default: 50 s, unless progress is asked for. */
  readonly runWaitMs?: number;
  /** Whether a run goes on when its client disconnects. Default false. */
  readonly outliveClient?: boolean;
}
