import { useSignal } from "@preact/signals";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { Diff } from "../common/diff.tsx";
import { act, canChange } from "../store.ts";

/** What one turn changed, and the way back. */
export function Changes({ turnId }: { turnId: string }): VNode {
  const patch = useSignal<string>();
  const undoId = useSignal<string>();

  async function toggleDiff(): Promise<void> {
    const path = `/api/v1/history/${turnId}/diff`;
    const isOpen = patch.value !== undefined;
    patch.value = isOpen ? undefined : (await call<{ patch: string }>("GET", path)).patch;
  }

  async function toggleUndo(): Promise<void> {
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
        aria-expanded={patch.value !== undefined}
        onClick={() => void act(toggleDiff)}
      >
        Diff
      </button>
      {canChange.value && (
        <button
          type="button"
          class="quiet"
          onClick={({ detail }) => detail < 2 && void act(toggleUndo)}
        >
          {undoId.value ? "Redo" : "Undo"}
        </button>
      )}
      {patch.value !== undefined && <Diff text={patch.value} />}
    </div>
  );
}
