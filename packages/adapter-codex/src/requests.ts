import {
  choicesOf,
  RpcError,
  Tickets,
  type ToolAction,
  type TurnContext,
} from "@stitchwork/core/adapter";

import type { FileChange, ServerRequest } from "./protocol.ts";
import { commandOf, mcpAction, patchAction, type ToolContext } from "./tools.ts";

/** What is needed to answer a request. Between turns there is no `turn`, and the answer is no. */
export interface RequestContext extends ToolContext {
  readonly turn: TurnContext | undefined;
  readonly openPatches: ReadonlyMap<string, FileChange[]>;
  /** The tool of a server that is being called, if that is certain. */
  toolUnderWay(server: string): string | undefined;
  readonly canConfine: boolean;
  readonly tickets: Tickets;
  isForbidden(script: string): Promise<boolean>;
}

/** Puts one of Codex's requests to the gateway, and words the answer for Codex. */
export async function answerRequest(
  { method, params }: ServerRequest,
  context: RequestContext,
): Promise<unknown> {
  const { turn } = context;
  const decide = async (action: ToolAction | undefined): Promise<"accept" | "decline"> =>
    action && (await turn?.requestPermission(action, { isOpaque: true }))?.allowed
      ? "accept"
      : "decline";

  switch (method) {
    case "item/commandExecution/requestApproval": {
      const title = params.command ?? params.reason ?? "";
      if (params.kind === "writeStdin") {
        return { decision: await decide({ kind: "execute", name: "write_stdin", title }) };
      }
      if (params.networkApprovalContext) {
        // Judged by its command alone, this could pass as a read.
        const wish = `Connect to ${params.networkApprovalContext.host}`;
        return { decision: await decide({ kind: "fetch", name: "network", title: wish }) };
      }
      return {
        decision: (await mayRun(title, params.cwd ?? undefined, context)) ? "accept" : "decline",
      };
    }
    case "item/fileChange/requestApproval": {
      const changes = context.openPatches.get(params.itemId);
      return { decision: await decide(changes && patchAction(changes, { isRequest: true })) };
    }
    case "mcpServer/elicitation/request": {
      const { serverName, _meta: meta } = params;
      // Anything else is a form from the server itself, which nobody is there to fill in.
      const isCall = meta?.codex_approval_kind === "mcp_tool_call";
      // An older version names the tool only in the call that it has announced.
      const tool = meta?.tool_name ?? context.toolUnderWay(serverName);
      const call =
        tool === undefined ? undefined : mcpAction(serverName, tool, meta?.tool_params, context);
      const action = await decide(isCall ? call : undefined);
      return { action, content: action === "accept" ? {} : null, _meta: null };
    }
    case "item/permissions/requestApproval":
      // A standing grant would let later actions pass unasked.
      return { permissions: {}, scope: "turn" };
    case "item/tool/requestUserInput": {
      const choices = await turn?.askUser(
        params.questions.map(({ question, options }) => ({
          question,
          ...choicesOf(options ?? []),
        })),
      );
      const answers = params.questions.map(({ id }, at) => [id, { answers: choices?.[at] ?? [] }]);
      return { answers: Object.fromEntries(answers) };
    }
    default:
      throw RpcError.methodNotFound(method);
  }
}

async function mayRun(
  line: string,
  folder: string | undefined,
  context: RequestContext,
): Promise<boolean> {
  const { turn, tickets } = context;
  const { action, script, isOpaque, ticket, isGarbled } = commandOf(line, context, folder);
  if (isGarbled) {
    turn?.emit({
      type: "warning",
      message: `Only a POSIX shell can be given a command with single quotes: ${script}`,
    });
    return false;
  }
  const answer = await turn?.requestPermission(action, {
    folder,
    isOpaque,
    canConfine: context.canConfine && ticket !== undefined && action.kind === "execute",
  });
  if (!turn || !answer?.allowed) return false;
  // Core knows the rules that are written out. Only Codex can tell what a computed one says.
  if (await context.isForbidden(script)) {
    turn.emit({ type: "warning", message: `Your Codex rules forbid: ${action.title}` });
    return false;
  }
  if (ticket) await tickets.issue(ticket, answer.launcher, turn.signal);
  return true;
}
