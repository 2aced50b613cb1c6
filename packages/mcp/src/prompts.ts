import { type McpServer, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import type { Gateway } from "@stitchwork/core";
import { MAX_PROMPT_LENGTH, renderSkill } from "@stitchwork/core/schemas";

const INPUT = { name: "input", description: "What to apply the skill to", required: false };

/** Offers each skill as a prompt. They are looked up for each request, so edits show at once. */
export function offerSkills(server: McpServer["server"], gateway: Gateway): void {
  server.setRequestHandler("prompts/list", async () => {
    const { skills } = await gateway.skills();
    return {
      prompts: skills.map(({ name, description }) => ({ name, description, arguments: [INPUT] })),
    };
  });

  server.setRequestHandler("prompts/get", async ({ params }) => {
    const skill = (await gateway.skills()).skills.find(({ name }) => name === params.name);
    if (!skill) {
      const message = `There is no prompt "${params.name}". List the prompts.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    const { input = "" } = params.arguments ?? {};
    if (input.length > MAX_PROMPT_LENGTH) {
      const message = `The input may have ${MAX_PROMPT_LENGTH} characters. Put it in a file instead.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    const text = renderSkill(skill, input);
    return {
      description: skill.description,
      messages: [{ role: "user", content: { type: "text", text } }],
    };
  });
}
