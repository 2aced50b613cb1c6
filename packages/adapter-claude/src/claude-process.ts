import {
  agentError,
  type AgentProcess,
  describeExit,
  type Environment,
  type Host,
  messageOf,
} from "@stitchwork/core/adapter";

import { binaryName } from "./cli.ts";
import { startupFailure } from "./failures.ts";
import type { ControlMessage, ControlRequest, Message } from "./protocol.ts";

const STREAM_JSON = [
  "--input-format",
  "stream-json",
  "--output-format",
  "stream-json",
  "--verbose",
];

/** Takes what the CLI sends of its own accord. */
export interface ProcessListener {
  onMessage(message: Message): void;
  onRequest(request: ControlRequest): Promise<object>;
  onExit(error: Error): void;
}

/** One `claude -p` process: messages and control requests, both ways. */
export class ClaudeProcess {
  listener: ProcessListener | undefined;
  readonly #process: AgentProcess;
  readonly #pending = new Map<string, PromiseWithResolvers<unknown>>();
  #lastId = 0;
  #gone: Error | undefined;

  constructor(host: Host, spec: { args: readonly string[]; cwd?: string; env?: Environment }) {
    this.#process = host.spawn({
      ...spec,
      command: host.requireBinary(binaryName(host)),
      args: ["-p", ...STREAM_JSON, ...spec.args],
    });
    this.#process.onMessage((message) => this.#receive(message as Message | ControlMessage));
    this.#process.on("exit", (exit) => this.#end(new Error(describeExit(exit))));
  }

  /** Runs before anything that waits for the process to end. */
  onExit(listener: () => void): void {
    this.#process.on("exit", listener);
  }

  send(message: object): void {
    if (this.#gone) throw this.#gone;
    this.#process.send(message);
  }

  async request<Result = unknown>(subtype: string, fields: object = {}): Promise<Result> {
    const id = String(++this.#lastId);
    this.send({ type: "control_request", request_id: id, request: { subtype, ...fields } });
    const answer = Promise.withResolvers<unknown>();
    this.#pending.set(id, answer);
    return answer.promise as Promise<Result>;
  }

  #receive(message: Message | ControlMessage): void {
    if (message.type === "control_request") {
      void this.#answer(message.request_id, message.request);
    } else if (message.type === "control_response") {
      const { request_id: id, response, error } = message.response;
      if (error === undefined) this.#pending.get(id)?.resolve(response);
      else this.#pending.get(id)?.reject(new Error(error));
      this.#pending.delete(id);
    } else if (message.type === "result" && (message.startup_failure_reason || !this.listener)) {
      this.#end(agentError(startupFailure(message)));
    } else if (message.type !== "control_cancel_request") {
      this.listener?.onMessage(message);
    }
  }

  async #answer(id: string, request: ControlRequest): Promise<void> {
    const answer = this.listener?.onRequest(request) ?? Promise.reject(new Error("Not ready."));
    const outcome = await answer.then(
      (response) => ({ subtype: "success", response }),
      (error: unknown) => ({ subtype: "error", error: messageOf(error) }),
    );
    this.#process.send({ type: "control_response", response: { request_id: id, ...outcome } });
  }

  #end(error: Error): void {
    this.#gone ??= error;
    for (const { reject } of this.#pending.values()) reject(this.#gone);
    this.#pending.clear();
    this.listener?.onExit(this.#gone);
  }
}
