// The diagnostics as text for people.
import { formatDuration, formatTime } from "@stitchwork/core/base";

import { stdout } from "../terminal/output.ts";
import { oneLine, table } from "../terminal/text.ts";
import type { AgentDetail, EventSummary } from "./projection.ts";
import { branchesOf, runtimeOf } from "./tree.ts";
import type { Workspace } from "./workspaces.ts";

const TYPE_WIDTH = "permission.requested".length;

/** Each workspace's root, with its agents as a tree. */
export function describeWorkspaces(workspaces: readonly Workspace[]): string {
  const header = ["ID", "KIND", "RUNTIME", "STATE", "QUEUE", "NAME"];
  const rows = workspaces.flatMap(({ files, instance, roots, sessions, held }) => {
    const title = stdout.paint("cyan", oneLine(roots.join(", ") || instance.snapshotPath));
    const agents = branchesOf(sessions).map(({ session, guide }) => [
      session.id,
      "managed",
      oneLine(runtimeOf(session)),
      stdout.paint(
        instance.state === "running" || held.has(session.id) ? "bold" : "dim",
        session.state,
      ),
      String(session.queueDepth),
      stdout.paint("dim", guide) + oneLine(session.settings.name ?? "-"),
    ]);
    return [[oneLine(files.id), "root", "-", `hub ${instance.state}`, "-", title], ...agents];
  });
  return table([header.map((cell) => stdout.paint("dim", cell)), ...rows], [4]);
}

/** One agent, a fact to a line. `runtime` is the agent that holds its conversation. */
export function describeAgent(detail: AgentDetail, runtime: string | undefined): string {
  const { instance, activeTurn: turn, pendingPermission: request, lastError: error } = detail;
  const now = Date.now();
  const ago = (time = ""): string => `${formatDuration(now - Date.parse(time))} ago`;
  const expiry = request && formatTime(Date.parse(request.expiresAt ?? ""), now);
  const facts = {
    ID: detail.agentId,
    NAME: detail.name,
    KIND: detail.kind,
    RUNTIME: runtime ?? "none: a root stands for the workspace's clients",
    STATE: detail.state,
    TURN: turn && `${turn.turnId}, ${turn.state}, started ${ago(turn.startedAt)}`,
    PERMISSION: request && `${request.permissionId}, to ${request.inferredKind}, until ${expiry}`,
    QUEUE: String(detail.queueDepth),
    ERROR: error && `${error.code}: ${error.message}`,
    PARENT: detail.parentAgentId,
    MODE: detail.mode,
    FOLDER: detail.cwd,
    CREATED: ago(detail.createdAt),
    CHANGED: ago(detail.updatedAt),
    HUB: instance.pid ? `${instance.state}, pid ${instance.pid}` : instance.state,
    JOURNAL: instance.snapshotPath,
  };
  return table(
    Object.entries(facts).flatMap(([name, value]) =>
      value ? [[stdout.paint("dim", name), oneLine(value)]] : [],
    ),
  );
}

/** One event on one line. */
export function describeEvent(event: EventSummary): string {
  const { timestamp, type, summary, truncated, detail } = event;
  const time = stdout.paint("dim", new Date(timestamp).toTimeString().slice(0, 8));
  const name = stdout.paint(detail.error ? "red" : "cyan", type.padEnd(TYPE_WIDTH));
  const text = summary === type ? "" : oneLine(summary) + (truncated ? "…" : "");
  const status = typeof detail.status === "string" ? ` (${detail.status})` : "";
  return `${time}  ${name}  ${text}${stdout.paint("dim", status)}`.trimEnd();
}
