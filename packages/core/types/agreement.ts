// Compiled, and never run. The public types are written by hand, so each is held against its schema.
import type * as z from "zod";

import type * as core from "../src/index.ts";
import type * as schemas from "../src/model/schemas/index.ts";

type Keys<Shape> = Shape extends unknown ? keyof Shape : never;
/** True if the schema takes every value of the type, and the two have the same fields. */
type Agrees<Shape, Schema extends z.ZodType> = [Shape, Keys<z.input<Schema>>, Keys<Shape>] extends [
  Frozen<z.input<Schema>>,
  Keys<Shape>,
  Keys<z.input<Schema>>,
]
  ? true
  : false;
type Frozen<Shape> = Shape extends object
  ? { readonly [Key in keyof Shape]: Frozen<Shape[Key]> }
  : Shape;
type All<Results extends true[]> = Results;

export type Agreement = All<
  [
    Agrees<core.AgentEvent, typeof schemas.agentEventSchema>,
    Agrees<core.AgentInfo, typeof schemas.agentInfoSchema>,
    Agrees<core.ChangeReport, typeof schemas.changeReportSchema>,
    Agrees<core.HistoryEntry, typeof schemas.historyEntrySchema>,
    Agrees<core.EventBody, typeof schemas.eventBodySchema>,
    Agrees<core.Failure, typeof schemas.failureSchema>,
    Agrees<core.PermissionRequest, typeof schemas.permissionRequestSchema>,
    Agrees<core.QuotaSnapshot, typeof schemas.quotaSnapshotSchema>,
    Agrees<core.RunResult, typeof schemas.runResultSchema>,
    Agrees<core.SessionSettings, typeof schemas.sessionSettingsSchema>,
    Agrees<core.Skill, typeof schemas.skillSchema>,
    Agrees<core.TurnInfo, typeof schemas.turnInfoSchema>,
    Agrees<core.TurnInput, typeof schemas.turnInputSchema>,
  ]
>;

export async function teaches(
  gateway: core.Gateway,
  schema: z.ZodType<number>,
): Promise<number | string> {
  // @ts-expect-error A run needs a task.
  await gateway.run({});
  // @ts-expect-error It cannot have two.
  await gateway.run({ prompt: "Go", skill: "review" });
  const result = await gateway.run({ prompt: "Count", schema });
  return result.ok ? result.data : result.failure.message;
}
