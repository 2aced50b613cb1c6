import type { QuotaSnapshot, QuotaWindow } from "@stitchwork/core";
import { forecastText, renewalText } from "@stitchwork/core/transcript";
import type { VNode } from "preact";

import { formatCount, formatDuration, formatTime } from "../common/format.ts";
import { lab, now } from "../store.ts";

/** A glass tube that holds what is left of one window. */
export function Gauge({ window, quota }: { window: QuotaWindow; quota: QuotaSnapshot }): VNode {
  const left = Math.min(1, Math.max(0, 1 - window.usedFraction));
  // Rounding must never show room that is not there, or hide the last of it.
  const percent = left > 0 ? Math.max(1, Math.floor(left * 100 + 1e-9)) : 0;
  const { name, resetsAt } = window;
  const reserve = Math.round((lab.value?.reserves[quota.agent] ?? 0) * 100);
  return (
    <div class={`gauge ${toneOf(percent)}`}>
      <div
        class="tube"
        role="meter"
        aria-label={`${name} left`}
        aria-valuemin={0}
        aria-valuemax={100}
        aria-valuenow={percent}
      >
        <div class="liquid" style={{ height: `${percent}%` }} />
      </div>
      <p class="reading">
        {percent}
        <small>% left</small>
      </p>
      <p class="window">{name}</p>
      {reserve > 0 && <p class="muted">{reserve}% is kept for you</p>}
      <p class="muted">{sourceOf(window, quota)}</p>
      {resetsAt !== null && (
        <p class="muted" title={formatTime(resetsAt, now.value)}>
          {renewalText(window, `in ${roughly(resetsAt - now.value)}`)}
        </p>
      )}
      {window.forecast && (
        <p class="muted forecast">{forecastText(window, now.value - (now.value % 60_000))}</p>
      )}
    </div>
  );
}

/** For an agent with no window, which is not the same as a full one. */
export function UnknownGauge({ isExplained }: { isExplained: boolean }): VNode {
  return (
    <div class="gauge unknown">
      <div class="tube" />
      <p class="reading">unknown</p>
      {isExplained && <p class="muted">no window is reported</p>}
    </div>
  );
}

function toneOf(percentLeft: number): string {
  if (percentLeft < 10) return "bad";
  return percentLeft < 30 ? "warn" : "good";
}

function sourceOf({ name, source, observedAt }: QuotaWindow, quota: QuotaSnapshot): string {
  const age = now.value - observedAt;
  if (source === "vendor") return age < 60_000 ? "vendor, just now" : `vendor, ${roughly(age)} ago`;
  const [used, limit] =
    name === "tokens"
      ? [quota.usedTokens, quota.tokenLimit]
      : [quota.usedRequests, quota.requestLimit];
  return `config, ${formatCount(used)}/${formatCount(limit ?? 0)}`;
}

/** To the minute, so that the table is still while nothing happens. */
function roughly(ms: number): string {
  return formatDuration(ms < 60_000 ? ms : ms - (ms % 60_000));
}
