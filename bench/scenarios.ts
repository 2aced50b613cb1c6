// What the matrix times. The directives in the prompts are the echo agent's.
import assert from "node:assert/strict";

import type { Ask, Door, DoorName } from "./doors.ts";
import { addAttempts, addSkills, addTurns } from "./history.ts";
import type { User } from "./user.ts";

const KB = 1000;
const MB = 1000 * KB;

/** The work to time, and what to do after its last sample. */
export interface Trial {
  work(): Promise<unknown>;
  end?(): Promise<unknown>;
}

export interface Scenario {
  readonly name: string;
  /** Sets up a trial, if the door has the feature. */
  readonly trial: (door: Door, size: number) => Trial | undefined | Promise<Trial | undefined>;
  /** Whether the job itself grows with the size: everywhere, or through these doors. */
  readonly grows?: true | readonly DoorName[];
  /** At the largest size, the most that the SDK may take, in times the bare client. */
  readonly mostOverBare?: number;
  /** Whether each sample opens the door anew, with no hub running. */
  readonly cold?: boolean;
}

/** Scenarios that vary in one size. The last step between the sizes is about tenfold. */
export interface Dimension {
  /** Each size, by its label. */
  readonly sizes: Record<string, number>;
  readonly fill?: (user: User, size: number) => unknown;
  readonly scenarios: readonly Scenario[];
}

type PromptOf = (size: number) => string;

const words: PromptOf = (length) => "Some text\n".repeat(length / 10);
const shortAnswer: PromptOf = (length) => words(length - 10) + "@pid";
const oneChunk: PromptOf = (size) => (size < MB ? `@json<${words(size)}>` : `@big:${size / MB}`);
const manyChunks: PromptOf = (size) => (size < MB ? words(size) : `@flood:${size / MB}`);

export const DIMENSIONS: readonly Dimension[] = [
  {
    sizes: { "": 0 },
    scenarios: [
      { name: "List the agents", trial: listing("agents") },
      { name: "Run, typed answer", trial: ({ typed }) => calling(typed, '@json<{"sum":3}>') },
    ],
  },
  {
    sizes: { "1 KB": KB, "100 KB": 100 * KB, "1 MB": MB },
    scenarios: [
      { name: "Run, prompt", grows: true, trial: ({ run }, n) => calling(run, shortAnswer(n)) },
      { name: "Turn, prompt", grows: true, trial: (door, n) => turns(door, shortAnswer(n)) },
    ],
  },
  {
    sizes: { "1 KB": KB, "5 MB": 5 * MB, "50 MB": 50 * MB },
    scenarios: [
      { name: "Run, answer in one chunk", grows: true, trial: answer("run", oneChunk) },
      { name: "Run, answer in many chunks", grows: true, trial: answer("run", manyChunks) },
      { name: "Stream, answer in many chunks", grows: true, trial: answer("stream", manyChunks) },
      {
        name: "Turn, answer in one chunk",
        grows: true,
        mostOverBare: 2,
        trial: answer("turn", oneChunk),
      },
      {
        name: "Turn, answer in many chunks",
        grows: true,
        mostOverBare: 2,
        trial: answer("turn", manyChunks),
      },
    ],
  },
  {
    sizes: { "1 session": 1, "6 sessions": 6, "64 sessions": 64 },
    scenarios: [
      { name: "A turn in each", grows: true, trial: (door, n) => turns(door, "hello", n) },
    ],
  },
  {
    sizes: { "0 entries": 0, "100,000 entries": 100_000, "1,000,000 entries": 1_000_000 },
    fill: addAttempts,
    scenarios: [
      { name: "Ledger: run", trial: ({ run, quota }) => quota && calling(run, "hello") },
      { name: "Ledger: quota", trial: listing("quota") },
      { name: "Ledger: latest runs", trial: listing("runs") },
    ],
  },
  {
    sizes: { "0 turns": 0, "10,000 turns": 10_000, "100,000 turns": 100_000 },
    fill: addTurns,
    scenarios: [
      { name: "Journal: start and list the agents", cold: true, trial: listing("agents") },
      // MCP's list has the ended sessions too.
      { name: "Journal: list the sessions", grows: ["MCP"], trial: listing("sessions") },
      { name: "Journal: turn", trial: (door) => door.sessions && turns(door, "hello") },
    ],
  },
  {
    sizes: { "1 skill": 1, "100 skills": 100, "1,000 skills": 1000 },
    fill: addSkills,
    scenarios: [
      { name: "Skills: list", grows: true, trial: listing("skills") },
      // A file may give itself any name, so those before the wanted one must be looked at.
      { name: "Skills: run the last", grows: true, trial: ({ skill }) => calling(skill, "wanted") },
    ],
  },
];

function calling(
  feature: ((input: string) => Promise<unknown>) | undefined,
  input: string,
): Trial | undefined {
  return feature && { work: () => feature(input) };
}

function listing(feature: "agents" | "quota" | "runs" | "skills" | "sessions"): Scenario["trial"] {
  return ({ [feature]: work }) => work && { work };
}

/** One turn in each of some open sessions, all sent at once. */
async function turns({ session }: Door, prompt: string, count = 1): Promise<Trial | undefined> {
  if (!session) return undefined;
  const sessions = await Promise.all(Array.from({ length: count }, session));
  return {
    work: () => Promise.all(sessions.map(({ send }) => send(prompt))),
    end: () => Promise.all(sessions.map(({ end }) => end())),
  };
}

/** Asks for an answer of some size, and checks that all of it came. */
function answer(feature: "run" | "stream" | "turn", promptOf: PromptOf): Scenario["trial"] {
  return async (door, size) => {
    const session = feature === "turn" ? await door.session?.() : undefined;
    const ask: Ask | undefined = feature === "turn" ? session?.send : door[feature];
    if (!ask) return undefined;
    const work = async (): Promise<void> => {
      const { length } = await ask(promptOf(size));
      assert.ok(length >= size - 1, `Only ${length} of ${size} characters came.`);
    };
    return { work, end: session?.end };
  };
}
