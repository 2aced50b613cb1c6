import { type Config, configMarker, type ConfigSource, readConfig } from "@stitchwork/config";
import { messageOf } from "@stitchwork/core/base";

/** Tasks and subagents start with no call from the client, so a timer looks as well. */
const LOOK_EVERY_MS = 1000;

const HISTORY_BEHIND =
  'The change of "history" does not apply yet. Start this lab or MCP client again.';

/** One client's config, kept in step with its files. A broken edit leaves the last good one. */
export class ClientConfig {
  /** Fixed, since a session cannot move to another journal. */
  readonly keepsHistory: boolean;
  readonly #source: ConfigSource;
  readonly #markFiles: () => string;
  readonly #listeners: ((config: Config) => void)[] = [];
  #mark: string;
  #current: Config;
  #problem: string | undefined;

  constructor(source: ConfigSource) {
    this.#source = source;
    this.#markFiles = configMarker(source);
    this.#mark = this.#markFiles();
    this.#current = readConfig(source);
    this.keepsHistory = this.#current.values.history ?? true;
  }

  get current(): Config {
    return this.#current;
  }

  /** Why the files do not apply as they stand, if they do not. */
  get problems(): string[] {
    const isHistoryBehind = (this.#current.values.history ?? true) !== this.keepsHistory;
    return [
      ...(this.#problem ? [this.#problem] : []),
      ...(isHistoryBehind ? [HISTORY_BEHIND] : []),
    ];
  }

  /** The listener refuses a config by throwing. */
  onChange(listener: (config: Config) => void): void {
    this.#listeners.push(listener);
  }

  followUntil(end: Promise<unknown>): void {
    const timer = setInterval(() => this.refresh(), LOOK_EVERY_MS).unref();
    void end.finally(() => clearInterval(timer));
  }

  refresh(): void {
    const mark = this.#markFiles();
    if (mark === this.#mark) return;
    this.#mark = mark;
    try {
      const config = readConfig(this.#source);
      for (const listener of this.#listeners) listener(config);
      this.#current = config;
      this.#problem = undefined;
    } catch (error) {
      this.#problem = `The last good config still applies. ${messageOf(error)}`;
    }
  }
}
