// A conversation through the AI SDK: a streamed answer, and then a typed one about it.
import { generateText, type ModelMessage, Output, streamText } from "ai";
import { stitchwork } from "stitchwork/ai-sdk";
import * as z from "zod";

const model = stitchwork("auto");
const messages: ModelMessage[] = [{ role: "user", content: "What does this project do?" }];

const answer = streamText({ model, messages });
for await (const text of answer.textStream) process.stdout.write(text);

messages.push(...(await answer.responseMessages));
messages.push({ role: "user", content: "Give three keywords for it." });
const schema = z.object({ keywords: z.array(z.string()) });
const { output } = await generateText({ model, messages, output: Output.object({ schema }) });
console.log(`\nKeywords: ${output.keywords.join(", ")}`);
