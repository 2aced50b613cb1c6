// A stand-in ACP agent that misbehaves as its task says, and keeps its own log of what it did.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import {
  type AgentNote,
  answerTo,
  fileFor,
  OUTPUT_TOKENS,
  PROMPT_MARK,
  promptFor,
  type Task,
  taskIn,
} from "./task.ts";

const GARBAGE = Buffer.from('\x1b[31mnot json\n{"half":\nnull\n[]\n\xff\xfe\0\n', "latin1");
const RATE_LIMIT = { code: -32603, message: "429 Too Many Requests: rate limit reached" };

const [agent = "", logPath = ""] = process.argv.slice(2);

interface Request {
  readonly id?: number;
  readonly method: string;
  readonly params: {
    readonly sessionId: string;
    readonly cwd: string;
    readonly prompt: { text: string }[];
  };
}

/** Each session's folder. */
const folders = new Map<string, string>();

function put(message: object): void {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

/** A task in a worktree is resumed with no more than "go on", so its conversation must outlast this process. */
function recall(sessionId: string, text: string): Task {
  const memory = `${logPath}.${sessionId}`;
  const task = taskIn(text.includes(PROMPT_MARK) ? text : readFileSync(memory, "utf8"));
  if (task.twist === "write") appendFileSync(memory, `${promptFor(task)}\n`);
  return task;
}

async function work({ sessionId, prompt }: Request["params"]): Promise<object> {
  const text = prompt.map((block) => block.text).join("");
  const { number, twist } = recall(sessionId, text);
  const note = (step: AgentNote["step"]): void => {
    const who = { agent, pid: process.pid, client: process.env.CHAOS_CLIENT };
    appendFileSync(logPath, `${JSON.stringify({ step, task: number, at: Date.now(), ...who })}\n`);
  };
  const say = (chunk: string): void => {
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: chunk } };
    put({ method: "session/update", params: { sessionId, update } });
  };

  if (twist === "limit" && agent !== "steady") {
    note("refused");
    return { error: RATE_LIMIT };
  }
  note("began");
  say("Working. ");
  if (twist === "write") {
    writeFileSync(join(folders.get(sessionId) ?? "/nowhere", fileFor(number)), `${number}\n`);
  }
  if (twist === "slow" || twist === "write") await sleep(300);
  if (twist === "large") say("x".repeat(200_000));
  if (twist === "child") spawn("/bin/sleep", ["600"], { stdio: "ignore", detached: true });
  if (twist === "garbage") {
    process.stdout.write(GARBAGE);
    process.stderr.write(`${text}\n`);
  }
  say(answerTo(number));
  note("finished");
  const usage = { inputTokens: number, outputTokens: OUTPUT_TOKENS };
  return { result: { stopReason: "end_turn", usage } };
}

async function reply({ method, params }: Request): Promise<object> {
  if (method === "session/prompt") return work(params);
  if (method !== "initialize") {
    const sessionId = params.sessionId ?? randomUUID();
    if (params.cwd) folders.set(sessionId, params.cwd);
    return { result: { sessionId } };
  }
  const agentCapabilities = { loadSession: true, mcpCapabilities: { http: true } };
  return { result: { protocolVersion: 1, agentCapabilities } };
}

// It does not end with its input, so that only the gateway's clean-up can end it.
setTimeout(() => process.exit(), 3_600_000);
process.stdout.on("error", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line) as Request;
  if (request.id !== undefined) put({ id: request.id, ...(await reply(request)) });
}
