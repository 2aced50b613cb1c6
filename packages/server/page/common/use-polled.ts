import { type Signal, useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";

import { call } from "../api.ts";
import { actions, isLive, visible } from "../store.ts";

/** An answer of the API, read again after each of the user's actions, and every so often. With no path, nothing is read. */
export function usePolled<Answer>(
  path: string | undefined,
  everyMs = Infinity,
): Signal<Answer | undefined> {
  const answer = useSignal<Answer>();
  const isWanted = path !== undefined && visible.value && isLive.value;
  useEffect(() => {
    if (!isWanted) return undefined;
    const stop = new AbortController();
    let timer: number | undefined;
    const read = async (): Promise<void> => {
      const latest = await call<Answer>("GET", path, undefined, { signal: stop.signal }).catch(
        () => undefined,
      );
      if (stop.signal.aborted) return;
      // An answer that is the same is not drawn again.
      if (latest && JSON.stringify(latest) !== JSON.stringify(answer.peek())) answer.value = latest;
      if (everyMs < Infinity) timer = window.setTimeout(() => void read(), everyMs);
    };
    void read();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, isWanted, everyMs, actions.value]);
  return answer;
}
