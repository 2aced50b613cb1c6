// Gives one task to whichever installed agent has quota left.
import { createGateway } from "stitchwork";

const gateway = createGateway();
const result = await gateway.run({ prompt: "Explain what this project does, in three sentences." });
await gateway.close();

if (result.ok) {
  console.log(result.output);
  console.log(`${result.agent} used ${result.usage.totalTokens} tokens.`);
} else {
  console.error(result.failure?.message);
  process.exitCode = 1;
}
