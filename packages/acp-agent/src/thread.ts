import { isDeepStrictEqual } from "node:util";

import type { PromptResponse, StopReason } from "@agentclientprotocol/sdk";
import type {
  FailureKind,
  Gateway,
  SendRequest,
  SessionInfo,
  SessionSettings,
  SettingsInForce,
  Turn,
  TurnInput,
} from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

import { Choices, type Controls, isNarrower, type Setup } from "./choices.ts";
import type { Editor } from "./editor.ts";
import { sessionNameOf } from "./stored-threads.ts";
import { ThreadView } from "./thread-view.ts";

const STOP_REASONS: Partial<Record<FailureKind, StopReason>> = {
  cancelled: "cancelled",
  truncated: "max_tokens",
  max_turns: "max_turn_requests",
};

/** What a thread is opened with. */
export interface ThreadSeed {
  readonly id: string;
  readonly gateway: Gateway;
  readonly editor: Editor;
  readonly settings: SessionSettings;
  /** Its latest session, if it has had one. */
  readonly stored: SessionInfo | undefined;
}

/** One conversation in the editor, which the protocol calls a session. */
export class Thread {
  readonly id: string;
  readonly #gateway: Gateway;
  readonly #editor: Editor;
  readonly #view: ThreadView;
  readonly #choices: Choices;
  #setup: Setup;
  #session: SessionInfo | undefined;
  #cancelling = new AbortController();
  #prompting: Promise<unknown> = Promise.resolve();
  #choosing: Promise<unknown> = Promise.resolve();
  /** The settings of the turn that is under way. */
  #running: SettingsInForce | undefined;

  private constructor(seed: ThreadSeed, choices: Choices, setup: Setup) {
    const { id, gateway, editor, stored } = seed;
    this.id = id;
    this.#gateway = gateway;
    this.#editor = editor;
    this.#view = new ThreadView(editor, gateway.sessions, setup.inForce.cwd);
    this.#choices = choices;
    this.#setup = setup;
    this.#session = stored;
  }

  /** It starts no agent, since the user may yet choose another. */
  static async open(seed: ThreadSeed): Promise<Thread> {
    const { id, gateway, stored } = seed;
    const asked = { ...seed.settings, name: sessionNameOf(id), interactive: true };
    const { settings, ceiling } = await gateway.validate(asked);
    const setup = { asked, inForce: settings };
    const choices = new Choices(await gateway.agents(), ceiling, setup);
    if (!stored || stored.isRun || stored.settings.name !== asked.name) {
      return new Thread(seed, choices, setup);
    }
    // A choice that no longer works, such as the sandbox, must not lock the user out of the thread.
    const chosen = { ...asked, ...choices.chosenIn(stored.settings) };
    return new Thread(seed, choices, await setupOf(gateway, chosen).catch(() => setup));
  }

  get controls(): Controls {
    return this.#choices.controlsOf(this.#setup.inForce);
  }

  /** Shows all that has been said and done. */
  async replay(): Promise<void> {
    if (this.#session) await this.#view.replay(this.#gateway.history.transcript(this.#session.id));
  }

  /** A choice holds from the next prompt. */
  choose(option: string, value: string): Promise<void> {
    // A client may send several, and a prompt, without waiting for the answers.
    const done = this.#choosing.then(() => this.#choose(option, value));
    this.#choosing = done.catch(() => {});
    return done;
  }

  prompt(input: TurnInput, signal: AbortSignal): Promise<PromptResponse> {
    const request = { ...input, signal: AbortSignal.any([signal, this.#cancelling.signal]) };
    const done = Promise.all([this.#prompting, this.#choosing]).then(() => this.#play(request));
    this.#prompting = done.catch(() => {});
    return done;
  }

  /** Cancels the prompt that is running, and those that wait. */
  cancel(): void {
    this.#cancelling.abort();
    this.#cancelling = new AbortController();
  }

  /** Ends its agent. What was said stays in the history. */
  async close(): Promise<void> {
    this.cancel();
    await this.#prompting;
    await this.#endSession();
  }

  async #choose(option: string, value: string): Promise<void> {
    const asked = { ...this.#setup.asked, ...this.#choices.settingsOf(option, value) };
    this.#setup = await setupOf(this.#gateway, asked);
    if (option !== "mode") return;

    const { permissions } = this.#setup.inForce;
    const running = this.#running?.permissions ?? permissions;
    // The editor must never show a stricter mode than the one under which an agent works.
    if (isNarrower(permissions, running)) {
      this.cancel();
      await this.#editor.say("The turn was stopped, since it began under a wider mode.");
    } else if (permissions !== running) {
      await this.#editor.say("The new mode applies from your next message.");
    }
    const { configOptions } = this.controls;
    await this.#editor.show({ sessionUpdate: "current_mode_update", currentModeId: permissions });
    await this.#editor.show({ sessionUpdate: "config_option_update", configOptions });
  }

  async #play(request: SendRequest): Promise<PromptResponse> {
    if (request.signal?.aborted) return { stopReason: "cancelled" };
    this.#running = this.#setup.inForce;
    try {
      const turn = await this.#send(request, this.#setup);
      await this.#view.follow(turn);
      const { failure } = await turn.result;
      if (request.signal?.aborted) return { stopReason: "cancelled" };
      const stopReason = failure ? STOP_REASONS[failure.kind] : "end_turn";
      if (stopReason) return { stopReason };
      throw new StitchworkError("AGENT_FAILED", failure!.message, { details: { failure } });
    } finally {
      this.#running = undefined;
    }
  }

  /** Sends to the thread's session if that still fits, and otherwise to one that takes over from it. */
  async #send(request: SendRequest, { asked, inForce }: Setup): Promise<Turn> {
    const { sessions, history } = this.#gateway;
    const last = this.#session;
    if (last && isDeepStrictEqual(comparable(last.settings), comparable(inForce))) {
      try {
        return sessions.get(last.id).send(request);
      } catch (error) {
        // It has ended, or another process holds it.
        if (!StitchworkError.is(error, "SESSION_NOT_FOUND")) throw error;
      }
    }
    // It is checked first, so that a wrong prompt costs the thread nothing.
    await this.#gateway.validate({ ...asked, ...request });
    const next = await sessions.create({
      ...asked,
      mode: "oneshot",
      history: last && history.transcript(last.id),
    });
    await this.#endSession();
    this.#session = next.info;
    return next.send(request);
  }

  /** A session that something else began, or that another process holds, is left as it is. */
  async #endSession(): Promise<void> {
    if (this.#session?.settings.name !== sessionNameOf(this.id)) return;
    const session = this.#gateway.sessions.get(this.#session.id);
    await session.destroy({ cascade: true }).catch((error: unknown) => {
      if (!StitchworkError.is(error, "SESSION_BUSY")) throw error;
    });
  }
}

async function setupOf(gateway: Gateway, asked: SessionSettings): Promise<Setup> {
  return { asked, inForce: (await gateway.validate(asked)).settings };
}

/** Settings as a journal keeps them, without the time limit that only a run is given. */
function comparable(settings: SettingsInForce): unknown {
  return JSON.parse(JSON.stringify({ ...settings, timeoutSeconds: undefined }));
}
