// Tool calls and requests for permission, as the cards that an editor shows for them.
import { resolve } from "node:path";

import type { SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import type { Message, PermissionRequest, ToolAction, ToolMessage } from "@stitchwork/core";

import { fenced } from "./input.ts";

const STATUSES = {
  running: "in_progress",
  completed: "completed",
  failed: "failed",
  denied: "failed",
  stopped: "failed",
} as const;

interface Card {
  readonly id: string;
  /** The latest state of its call, once the agent has reported one. */
  call?: Message & ToolMessage;
  request?: PermissionRequest;
}

/** A request names no call, and may come before or after it. The two share a card if they do the same. */
export class ToolCards {
  readonly #cwd: string;
  readonly #cards: Card[] = [];

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  /** The update that shows a call as it now stands. */
  report(call: Message & ToolMessage): SessionUpdate {
    const known =
      this.#cards.findLast((card) => card.call?.id === call.id) ??
      this.#cards.find((card) => !card.call && this.#isSame(card.request!, call));
    const card = known ?? this.#add(call.id);
    card.call = call;
    return updateOf(this.#draw(card), { isNew: !known });
  }

  /** The update that shows a request as it now stands. */
  ask(request: PermissionRequest): SessionUpdate & ToolCall {
    const known =
      this.#cards.findLast((card) => card.request?.id === request.id) ??
      this.#cards.find(
        ({ call, request: earlier }) =>
          call?.status === "running" && earlier?.state !== "pending" && this.#isSame(call, request),
      );
    const card = known ?? this.#add(request.id);
    card.request = request;
    return updateOf(this.#draw(card), { isNew: !known });
  }

  /** Ends the cards of the requests that were allowed, but whose calls the agent never reported. */
  leftOver(): SessionUpdate[] {
    return this.#cards
      .filter(({ call, request }) => !call && isAllowed(request!))
      .map(({ id }) => ({
        sessionUpdate: "tool_call_update",
        toolCallId: id,
        status: "completed",
      }));
  }

  #add(id: string): Card {
    const card = { id };
    this.#cards.push(card);
    return card;
  }

  #pathsOf({ paths = [] }: ToolAction): string[] {
    return paths.map((path) => resolve(this.#cwd, path));
  }

  #isSame(one: ToolAction, other: ToolAction): boolean {
    const paths = this.#pathsOf(one).join("\0");
    const isSameFile = paths !== "" && paths === this.#pathsOf(other).join("\0");
    return one.title === other.title || (one.kind === other.kind && isSameFile);
  }

  #draw(card: Card): ToolCall {
    const { id: toolCallId, call, request } = card;
    // What the user is asked about is exactly what the request says.
    const isAsking = request?.state === "pending";
    const action = isAsking || !call ? request! : call;
    const paths = this.#pathsOf(action);
    // Only a request's diff is made against the file as it was.
    const diff = request?.diff ?? action.diff;
    return {
      toolCallId,
      name: action.name,
      title: action.title,
      kind: action.kind,
      status: statusOf(card),
      locations: paths.map((path) => ({ path })),
      rawInput: action.input,
      content: [
        ...(diff ? diffsOf(diff, paths) : []),
        ...(call?.output ? [code(call.output)] : []),
      ],
    };
  }
}

function updateOf(call: ToolCall, { isNew }: { isNew: boolean }): SessionUpdate & ToolCall {
  return isNew
    ? { sessionUpdate: "tool_call", ...call }
    : { sessionUpdate: "tool_call_update", ...call };
}

function isAllowed({ outcome }: PermissionRequest): boolean {
  return outcome === "allow_once" || outcome === "allow_always";
}

function statusOf({ call, request }: Card): ToolCall["status"] {
  if (request?.state === "pending") return "pending";
  if (request && !isAllowed(request)) return "failed";
  return STATUSES[call?.status ?? "running"];
}

/** One diff for each hunk. Nothing says which lines of a patch to several files belong to which. */
function diffsOf(diff: string, [path, ...others]: readonly string[]): ToolCallContent[] {
  if (path === undefined || others.length > 0) return [code(diff, "diff")];
  const hunks = diff.split(/^@@.*\n?/m).filter((hunk) => hunk !== "");
  return hunks.map((hunk) => {
    const side = (sign: string): string =>
      hunk
        .split("\n")
        .filter((line) => line.startsWith(sign) || line.startsWith(" "))
        .map((line) => `${line.slice(1)}\n`)
        .join("");
    return { type: "diff", path, oldText: side("-") || null, newText: side("+") };
  });
}

function code(text: string, language?: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}
