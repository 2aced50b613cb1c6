import type { TaskStore } from "../read/store.ts";
import { hasSucceeded, type Task } from "../read/task.ts";

/** In order of weight. Less is better. */
const MEASURES: readonly { of: (task: Task) => number; merit: string }[] = [
  { of: ({ changes }) => Number(changes.length === 0), merit: "it changes something" },
  { of: rewrittenTests, merit: "it rewrites fewer of the existing tests" },
  { of: ({ changedLines }) => changedLines, merit: "its change is smaller" },
  { of: ({ tokens }) => tokens, merit: "it took fewer tokens" },
];

/** Ranks the finished ones among the tasks that were given the same work as this one. */
export function rankRivals(store: TaskStore, { bestOf }: Task): void {
  const rivals = bestOf?.ids.flatMap((id) => store.row(id)?.task ?? []) ?? [];
  const ranked = rivals.filter(hasSucceeded).sort((a, b) => {
    const measure = decidingMeasure(a, b);
    return measure ? measure.of(a) - measure.of(b) : 0;
  });
  for (const rival of rivals) {
    const place = ranked.indexOf(rival);
    const isFirst = place === 0;
    const neighbour = ranked[isFirst ? 1 : place - 1];
    const standing = place >= 0 && {
      rank: place + 1,
      reason: reasonFor(rival, neighbour, isFirst),
    };
    store.update(rival.id, ({ task }) => {
      task.bestOf = { ids: bestOf?.ids ?? [], ...standing };
    });
  }
}

function reasonFor(task: Task, neighbour: Task | undefined, isFirst: boolean): string {
  const facts = `${task.verified ? "Passed the check" : "Unverified"}, with ${task.changedLines} changed ${task.changedLines === 1 ? "line" : "lines"}.`;
  if (!neighbour) return `${facts} No other agent has finished.`;
  const merit = decidingMeasure(task, neighbour)?.merit;
  if (!merit) return `${facts} It ties with ${neighbour.id}.`;
  return isFirst
    ? `${facts} It beats ${neighbour.id}: ${merit}.`
    : `${facts} ${neighbour.id} beats it: ${merit}.`;
}

function decidingMeasure(a: Task, b: Task): (typeof MEASURES)[number] | undefined {
  return MEASURES.find(({ of }) => of(a) !== of(b));
}

function rewrittenTests({ changes, changedTests }: Task): number {
  return changes.filter(({ path, kind }) => kind !== "added" && changedTests.includes(path)).length;
}
