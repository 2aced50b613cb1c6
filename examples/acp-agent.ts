// An agent of your own for any ACP editor: it follows the house rules, and never pushes.
import { createGateway } from "stitchwork";
import { serveStdio } from "stitchwork/acp-agent";

const gateway = createGateway();
await serveStdio(gateway, {
  defaults: () => ({
    systemPrompt: { append: "Write a failing test before each fix." },
    permissions: "approve-edits",
    deny: ["git push"],
  }),
});
await gateway.close();
