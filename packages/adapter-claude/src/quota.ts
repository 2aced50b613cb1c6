import type { Host, QuotaReading } from "@stitchwork/core/adapter";

import { type Payment, paymentOf } from "./account.ts";
import { ClaudeProcess } from "./claude-process.ts";
import { quotaOfReport, type UsageReport } from "./windows.ts";

/** Asks a process that is given no prompt, and that runs no hooks and no MCP servers. */
export async function readQuota(host: Host): Promise<QuotaReading | undefined> {
  const { isLogin, settings }: Payment = await paymentOf(host);
  if (!isLogin) return undefined;
  const args = [
    "--no-session-persistence",
    "--strict-mcp-config",
    "--setting-sources=user",
    `--settings=${JSON.stringify({ ...settings, disableAllHooks: true })}`,
  ];
  const { rate_limits: report } = await new ClaudeProcess(host, { args }).request<{
    rate_limits: UsageReport | null;
  }>("get_usage", { skip_behaviors: true });
  return report ? quotaOfReport(report) : undefined;
}
