const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** A length of time in its two largest units: "45s", "3m 20s", "2h 5m", "6d". */
export function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  const [large, small] = [UNITS[index], UNITS[index + 1]];
  if (!large || !small) return `${seconds}s`;
  const rest = Math.floor((seconds % large[1]) / small[1]);
  const first = `${Math.floor(seconds / large[1])}${large[0]}`;
  return rest === 0 ? first : `${first} ${rest}${small[0]}`;
}

/** A time on this machine's clock: "14:05" today, and "Mar 3 14:05" on another day. */
export function formatTime(time: number, now: number): string {
  // Intl would take longer to load than a whole command takes to run.
  const date = new Date(time);
  const clock = date.toTimeString().slice(0, 5);
  if (date.toDateString() === new Date(now).toDateString()) return clock;
  return `${date.toDateString().slice(4, 7)} ${date.getDate()} ${clock}`;
}

/** When something comes back: "in 2h 5m (14:05)". */
export function formatReturn(time: number, now: number): string {
  return `in ${formatDuration(time - now)} (${formatTime(time, now)})`;
}

/** "a, b and 3 more". */
export function nameSome(names: readonly string[], most: number): string {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
