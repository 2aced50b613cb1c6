import { randomUUID } from "node:crypto";

import { prefixOf, type ToolChoice } from "@stitchwork/mcp/greeting";

import type { Message } from "./messages.ts";

// Which calls may be sent again when a hub dies with them under way.

/** These only read, or do the same when called twice. */
const SAFE_TOOLS = ["agents_list", "skills_list", "quota_status"];
const SAFE_DELEGATION_TOOLS = [
  "capabilities",
  "list",
  "status",
  "events",
  "get_message",
  "wait_message",
  "wait_many",
  "get_turn",
  "wait_turn",
  "respond_permission",
  "cancel",
  "destroy",
];
/** These are safe under an idempotency key. */
const KEYED_TOOLS = ["send", "run_structured"];

/** A request as it is first sent. A model need not think up a key to make `send` safe. */
export function withKey<Request extends Message>(message: Request, choice: ToolChoice): Request {
  const { method, params } = message;
  if (method !== "tools/call" || params?.name !== `${prefixOf(choice)}send`) return message;
  const idempotencyKey = params.arguments?.idempotencyKey ?? randomUUID();
  return { ...message, params: { ...params, arguments: { ...params.arguments, idempotencyKey } } };
}

export function isSafeToRepeat({ method, params }: Message, choice: ToolChoice): boolean {
  if (method !== "tools/call") return true;
  const delegation = [
    ...SAFE_DELEGATION_TOOLS,
    ...(params?.arguments?.idempotencyKey ? KEYED_TOOLS : []),
  ];
  return [...SAFE_TOOLS, ...delegation.map((name) => prefixOf(choice) + name)].includes(
    params?.name ?? "",
  );
}
