import { agentSettingsSchema, gatewaySettingsSchema } from "@stitchwork/core/schemas";
import { taskSettingsSchema } from "@stitchwork/tasks/schemas";
import * as z from "zod";

const text = z.string().min(1);

const agentId = z
  .string()
  .regex(/^(?!auto$)[a-z\d][\w.-]{0,63}$/, 'use up to 64 letters, digits, - and _, and not "auto"');

const agentEntrySchema = agentSettingsSchema.extend({
  command: text.optional().describe("Adds an ACP agent: its program, on PATH or as a path."),
  args: z.array(z.string()).optional().describe("The arguments of `command`."),
  asksFirst: z
    .boolean()
    .optional()
    .describe("Vouches that a preset which has never been run asks before it acts."),
  adapter: text.optional().describe("Adds an agent: the package, or file, of its adapter."),
  extends: text.optional().describe("Adds another account of this agent."),
  env: z
    .record(z.string().regex(/^\w+$/), z.string())
    .optional()
    .describe("The variables that locate that account's login."),
});

export const configFileSchema = gatewaySettingsSchema.extend({
  $schema: z.string().optional(),
  $comment: z.string().optional(),
  agents: z.record(agentId, agentEntrySchema).optional(),
  ledgerPath: text.optional().describe("A SQLite file, or JSON Lines if it ends in .jsonl."),
  ledgerUrl: z
    .url({ protocol: /^rediss?$/, error: "give a redis:// or rediss:// address" })
    .optional()
    .describe("A Redis server, for a ledger that several machines share."),
  history: z
    .boolean()
    .optional()
    .describe("False keeps no prompt, answer or copy of a file on disk."),
  tasks: taskSettingsSchema.optional().describe("The defaults of tasks."),
  skillsDir: text.optional().describe("The folder of skills. Default: skills."),
  auth: z
    .record(
      z.string(),
      z.string().regex(/^[A-Z_][A-Z\d_]*$/, "give the name of a variable, not the secret itself"),
    )
    .optional()
    .describe("For each ACP login method, the environment variable that holds its credential."),
  authPolicy: z.enum(["skip", "fail"]).optional().describe("What to do with no credential."),
  demo: z.boolean().optional().describe("Uses stand-in agents, and a ledger of their own."),
});

/** What a config file may hold. */
export type ConfigFile = z.input<typeof configFileSchema>;

/** One entry of a config file's `agents`. */
export type AgentEntry = z.input<typeof agentEntrySchema>;

/** The JSON Schema of a config file, for editors. */
export function configJsonSchema(): Record<string, unknown> {
  const schema = z.toJSONSchema(configFileSchema, { io: "input", target: "draft-7" });
  return { title: "Stitchwork config", allowComments: true, allowTrailingCommas: true, ...schema };
}
