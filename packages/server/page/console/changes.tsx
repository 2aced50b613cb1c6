import { useSignal } from "@preact/signals";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { Diff } from "../common/diff.tsx";
import { usePolled } from "../common/use-polled.ts";
import { act, canChange } from "../store.ts";

/** What one turn changed, and the way back. */
export function Changes({ turnId }: { turnId: string }): VNode {
  const isOpen = useSignal(false);
  const undoId = useSignal<string>();
  const diff = usePolled<{ patch: string }>(
    isOpen.value ? `/api/v1/history/${turnId}/diff` : undefined,
  );

  async function toggle(): Promise<void> {
    const { id } = await call<{ id: string }>(
      "POST",
      `/api/v1/history/${undoId.value ?? turnId}/undo`,
    );
    undoId.value = undoId.value ? undefined : id;
  }

  return (
    <div class="changes">
      <button
        type="button"
        class="quiet"
        aria-expanded={isOpen.value}
        onClick={() => (isOpen.value = !isOpen.value)}
      >
        Diff
      </button>
      {canChange.value && (
        <button
          type="button"
          class="quiet"
          onClick={({ detail }) => detail < 2 && void act(toggle)}
        >
          {undoId.value ? "Redo" : "Undo"}
        </button>
      )}
      {isOpen.value && diff.value && <Diff text={diff.value.patch} />}
    </div>
  );
}
