import type { Adapter } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import type { AgentSettings } from "../model/settings.ts";

/** What the agent under test should do with its next prompt. */
export type Behaviour =
  /** Answer with text that contains the prompt. */
  | "echo"
  /** Answer with text that contains the conversation's earlier prompts. */
  | "recall"
  /** Try to write "hello\n" to hello.txt in its folder, then answer. */
  | "write"
  /** Work until it is stopped. */
  | "hang"
  /** Fail because its plan is spent. */
  | "limit";

/** What an agent may lack: a behaviour, counting its tokens, asking before it acts, or resuming. */
export type Ability = Exclude<Behaviour, "echo"> | "count" | "ask" | "resume";

/** An adapter whose agent can be told what to do, usually through a mock model server. */
export interface AdapterSubject {
  readonly adapter: Adapter;
  /** The agent's whole environment. */
  readonly env: Environment;
  /** A new, empty folder. */
  readonly cwd: string;
  readonly settings?: AgentSettings;
  /** Sets the behaviour. Text that it returns is added to the prompt. */
  behave(behaviour: Behaviour): string | void | Promise<string | void>;
}
