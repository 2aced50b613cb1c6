import { versionCheck } from "@stitchwork/core/adapter";

export const VERSION = versionCheck({
  name: "OpenCode",
  minimum: "1.19.0",
  command: () => "opencode",
});
