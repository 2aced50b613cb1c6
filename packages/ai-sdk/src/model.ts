import type {
  LanguageModelV4,
  LanguageModelV4CallOptions as Call,
  LanguageModelV4GenerateResult,
  LanguageModelV4StreamPart as Part,
  LanguageModelV4StreamResult,
  SharedV4Warning,
} from "@ai-sdk/provider";
import type { Gateway, Session, SessionOptions, Turn } from "@stitchwork/core";

import { AgentCallError } from "./errors.ts";
import { end, type IdleSessions } from "./idle-sessions.ts";
import { type Exchange, exchangeOf, inputOf } from "./messages.ts";
import { PartWriter } from "./parts.ts";
import { collect, endingOf } from "./results.ts";
import { type ModelSettings, sessionOptionsOf, textModeOf, warningsOf } from "./settings.ts";

/** A session has no limit of its own, and a call that is billed per token must not run for ever. */
const TIMEOUT_SECONDS = 3600;

/** What the models of one provider share. */
export interface ModelHost {
  gateway(): Gateway;
  readonly idle: IdleSessions;
}

/** A call whose turn has begun. */
interface Started {
  readonly turn: Turn;
  readonly parts: AsyncGenerator<Part>;
  /** It grows as the turn goes on. */
  readonly warnings: SharedV4Warning[];
}

/** An agent, or the choice of one, as a language model. Each call is one turn. */
export class AgentModel implements LanguageModelV4 {
  readonly specificationVersion = "v4";
  readonly provider = "stitchwork";
  readonly supportedUrls = {};
  readonly modelId: string;
  readonly #settings: ModelSettings;
  readonly #host: ModelHost;

  constructor(modelId: string, settings: ModelSettings, host: ModelHost) {
    this.modelId = modelId;
    this.#settings = settings;
    this.#host = host;
  }

  async doGenerate(call: Call): Promise<LanguageModelV4GenerateResult> {
    const { parts, warnings } = await this.#start(call, { isStream: false });
    return collect(parts, warnings);
  }

  async doStream(call: Call): Promise<LanguageModelV4StreamResult> {
    const { turn, parts, warnings } = await this.#start(call, { isStream: true });
    let isCancelled = false;
    // It is read to its end whatever the reader does, so that its session is always put away.
    const pump = async (stream: ReadableStreamDefaultController<Part>): Promise<void> => {
      let hasBegun = false;
      for await (const part of parts) {
        if (isCancelled) continue;
        // An agent gives its warnings as it starts, so this waits for the first part.
        if (!hasBegun) stream.enqueue({ type: "stream-start", warnings: [...warnings] });
        hasBegun = true;
        stream.enqueue(part);
      }
      stream.close();
    };
    return {
      stream: new ReadableStream({
        start: (stream) => void pump(stream).catch((error: unknown) => stream.error(error)),
        cancel() {
          isCancelled = true;
          return turn.cancel();
        },
      }),
    };
  }

  async #start(call: Call, { isStream }: { isStream: boolean }): Promise<Started> {
    const { abortSignal: signal } = call;
    signal?.throwIfAborted();
    const given: ModelSettings = { ...this.#settings, ...call.providerOptions?.stitchwork };
    const { text, keepSession = true, ...settings } = given;
    const warnings = warningsOf(call);
    const options = sessionOptionsOf(this.modelId, settings, call);
    const textMode = textModeOf(text);
    const exchange = exchangeOf(call.prompt);
    const input = { ...inputOf(exchange), signal };

    const session = keepSession ? await this.#sessionFor(options, exchange) : undefined;
    let turn: Turn;
    try {
      turn =
        session?.send(input) ??
        (await this.#host.gateway().start({ ...options, ...input, history: exchange.history }));
    } catch (error) {
      if (session) await end(session);
      throw error;
    }

    const writer = new PartWriter(turn.id, isStream && !options.schema ? textMode : "final");
    const { idle } = this.#host;

    async function* parts(): AsyncGenerator<Part> {
      for await (const event of turn) {
        if (event.type === "warning") warnings.push({ type: "other", message: event.message });
        if (call.includeRawChunks) yield { type: "raw", rawValue: event };
        yield* writer.add(event);
      }
      const result = await turn.result;
      const hasAnswer = result.ok || result.failure.kind === "truncated";
      const answer = result.data === undefined ? result.output : JSON.stringify(result.data);
      yield* writer.answer(hasAnswer ? answer : "");

      if (session && hasAnswer) {
        idle.put(session, {
          options,
          history: [
            ...exchange.history,
            ...exchange.asked,
            { role: "assistant", text: writer.text },
          ],
          callIds: [...exchange.callIds, ...writer.callIds],
        });
      } else if (session) {
        await end(session);
      }
      if (!hasAnswer) {
        signal?.throwIfAborted();
        yield { type: "error", error: new AgentCallError(result) };
      }
      yield* endingOf(result);
    }
    return { turn, parts: parts(), warnings };
  }

  async #sessionFor(options: SessionOptions, { history, callIds }: Exchange): Promise<Session> {
    const gateway = this.#host.gateway();
    const kept = this.#host.idle.take({ options, history, callIds });
    // The gateway's owner may have ended it meanwhile.
    const isLive = ({ id }: { id: string }): boolean => id === kept?.id;
    if (kept && gateway.sessions.list({ destroyed: false }).some(isLive)) return kept;

    const { timeoutSeconds: configured = TIMEOUT_SECONDS } = gateway.settings;
    const { timeoutSeconds = configured } = options;
    return gateway.sessions.create({ ...options, timeoutSeconds, history, mode: "oneshot" });
  }
}
