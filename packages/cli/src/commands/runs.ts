import type { AttemptRecord } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";

import { EXIT } from "../exit.ts";
import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { formatElapsed } from "../run/summary.ts";
import { stdout } from "../terminal/output.ts";
import { formatCount, oneLine, table } from "../terminal/text.ts";

const HEADER = ["ENDED", "AGENT", "TOKENS", "TIME", "BILLING", "MODEL", "RESULT"];

/** `stitchwork runs` */
export default function runs(flags: CommonFlags & { limit: number }): Promise<number> {
  return withGateway(configFor(flags), async (gateway) => {
    const attempts = await gateway.ledger.attempts({ limit: flags.limit });
    if (flags.json) {
      stdout.json({ runs: attempts });
    } else if (attempts.length === 0) {
      stdout.line('No runs yet. Start one with: stitchwork run "..."');
    } else {
      const header = HEADER.map((cell) => stdout.paint("dim", cell));
      stdout.line(table([header, ...attempts.map(rowOf)], [2, 3]));
    }
    return EXIT.ok;
  });
}

function rowOf(attempt: AttemptRecord): string[] {
  const { ts, agent, tokens, estimated, durationMs, billing, model, ok, fallbacks } = attempt;
  const failure = attempt.failure ?? (attempt.rateLimited ? "rate_limit" : "failed");
  const outcome = ok ? stdout.paint("green", "ok") : stdout.paint("red", failure);
  return [
    formatTime(ts, Date.now()),
    oneLine(agent),
    (estimated ? "~" : "") + formatCount(tokens),
    durationMs === undefined ? "" : formatElapsed(durationMs),
    billing ?? "",
    oneLine(model ?? ""),
    outcome + (fallbacks ? ", after a failover" : ""),
  ];
}
