import { setTimeout as sleep } from "node:timers/promises";

import type { Adapter, QuotaReading, ToolAction, TurnContext, TurnOutcome } from "@stitchwork/core";
import { PERMISSION_MODES } from "@stitchwork/core/adapter";

import type { ConfigFile } from "../schema.ts";
import { EDIT, EXPLANATION, fixReport, READ, REFUSED, TEST, THOUGHT } from "./script.ts";

/** Options of {@link demoAgents}. */
export interface DemoOptions {
  /** How long a stand-in takes over a tool call. Words come 20 times as fast. Default 500. */
  readonly paceMs?: number;
  /** Makes the edit that a stand-in has been allowed in this folder. Without it, none is made. */
  readonly onEdit?: (cwd: string) => void;
}

interface Character {
  readonly id: string;
  readonly name: string;
  /** How much of its 5-hour and weekly windows is used at the start. */
  readonly plan?: readonly [number, number];
  /** Whether every other turn, starting with the first, meets a 429. */
  readonly throttled?: boolean;
}

const MINUTE = 60_000;
const ASKS_FOR_CHANGE = /\b(fix|add|edit|write|refactor|implement)\b/i;

const CAST: readonly Character[] = [
  { id: "codex", name: "Codex", plan: [0.18, 0.31] },
  { id: "claude", name: "Claude Code", plan: [0.62, 0.44] },
  { id: "gemini", name: "Gemini CLI", throttled: true },
  { id: "opencode", name: "OpenCode" },
];

/** Limits that give a dashboard something to show. */
export const DEMO_SETTINGS: ConfigFile = {
  demo: true,
  agents: { claude: { limits: { requests: 10 } }, opencode: { limits: { tokens: 200_000 } } },
};

/**
 * Four scripted agents that need no CLI or account. Asked to fix, add or write something, they ask
 * to edit a file and run its tests, and only pretend to. To anything else they give an explanation.
 */
export function demoAgents(options: DemoOptions = {}): Adapter[] {
  return CAST.map((character) => standIn(character, options));
}

function standIn(
  { id, name, plan, throttled }: Character,
  { paceMs = 500, onEdit }: DemoOptions,
): Adapter {
  const start = Date.now();
  let turns = 0;

  function reading([short, long]: readonly [number, number]): QuotaReading {
    const used = (fraction: number): number => Math.min(fraction, 0.97);
    return {
      windows: [
        {
          name: "5-hour",
          usedFraction: used(short + turns * 0.04),
          resetsAt: start + 134 * MINUTE,
          durationMs: 300 * MINUTE,
        },
        {
          name: "weekly",
          usedFraction: used(long + turns * 0.01),
          resetsAt: start + 4700 * MINUTE,
          durationMs: 10_080 * MINUTE,
        },
      ],
    };
  }

  async function prompt(text: string, turn: TurnContext, cwd: string): Promise<TurnOutcome> {
    const actor = new Actor(turn, paceMs);
    const meetsLimit = turns++ % 2 === 0 && throttled;
    turn.emit({ type: "model", model: "stand-in" });
    await actor.say("thought", THOUGHT);
    await actor.use(READ, "48 lines");
    turn.emit({ type: "usage", inputTokens: 2400 + Math.ceil(text.length / 4), outputTokens: 60 });
    if (meetsLimit) {
      const resetsAt = Date.now() + 5 * MINUTE;
      return { failure: { kind: "rate_limit", message: "429 Too Many Requests", resetsAt } };
    }

    let answer = EXPLANATION;
    if (ASKS_FOR_CHANGE.test(text) && !/change no file/i.test(text)) {
      await actor.say("text", "The delay grows without a ceiling. I will cap it.");
      const edited = await actor.use(EDIT, "1 line changed");
      if (edited) onEdit?.(cwd);
      answer = edited ? fixReport(await actor.use(TEST, "42 tests passed")) : REFUSED;
    }
    await actor.say("text", answer);
    turn.emit({
      type: "usage",
      inputTokens: 3100,
      cachedTokens: 2400,
      outputTokens: answer.length,
    });
    if (plan) turn.emit({ type: "quota", ...reading(plan) });
    return {};
  }

  return {
    id,
    name: `${name} (stand-in)`,
    capabilities: { permissions: PERMISSION_MODES, images: true, mcpServers: true },
    isInstalled: () => true,
    account: async () => ({ billing: "subscription", loggedIn: true }),
    version: async () => "demo",
    readQuota: plan && (async () => reading(plan)),
    open: async ({ cwd }) => ({ prompt: ({ text }, turn) => prompt(text, turn, cwd) }),
  };
}

/** Plays one turn at a pace that people can follow. An abort ends it by throwing. */
class Actor {
  readonly #turn: TurnContext;
  readonly #paceMs: number;

  constructor(turn: TurnContext, paceMs: number) {
    this.#turn = turn;
    this.#paceMs = paceMs;
  }

  async say(type: "text" | "thought", text: string): Promise<void> {
    for (const word of text.split(/(?<=\s)(?=\S)/)) {
      this.#turn.emit({ type, text: word });
      await this.#pause(this.#paceMs / 20);
    }
  }

  /** Resolves to whether the tool was allowed. */
  async use(action: ToolAction, output: string): Promise<boolean> {
    const call = { type: "tool", id: crypto.randomUUID(), ...action } as const;
    this.#turn.emit({ ...call, status: "running" });
    const answer = await this.#turn.requestPermission(action);
    await this.#pause(this.#paceMs);
    if (answer.allowed) this.#turn.emit({ ...call, status: "completed", output });
    else this.#turn.emit({ ...call, status: "failed", output: answer.message });
    return answer.allowed;
  }

  async #pause(ms: number): Promise<void> {
    if (ms > 0) await sleep(ms, undefined, { signal: this.#turn.signal });
  }
}
