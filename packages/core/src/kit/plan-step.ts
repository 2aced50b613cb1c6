import type { PlanStep } from "../model/action.ts";

/** A vendor's to-do item as a step, or as none if it was dropped. */
export function planStep(text: string, status: string): PlanStep[] {
  if (status === "cancelled") return [];
  if (status === "completed") return [{ text, status }];
  return [{ text, status: /^in_?progress$/i.test(status) ? "in_progress" : "pending" }];
}
