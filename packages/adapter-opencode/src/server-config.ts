import type { Environment, Host } from "@stitchwork/core/adapter";

import { inlineConfig, type ServerOptions } from "./config.ts";
import { confiningShell } from "./shell.ts";

/** The variables that configure a server of either generation, which adds its `own` keys. */
export function serverEnv(host: Host, options: ServerOptions, own: object): Environment {
  const config = {
    ...inlineConfig(host),
    ...(options.confines && { shell: confiningShell(host, options) }),
    // Formatters and language servers run the project's own binaries and config.
    ...(!options.trusted && { formatter: false, lsp: false }),
    ...own,
  };
  return {
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    ...(!options.trusted && { OPENCODE_DISABLE_PROJECT_CONFIG: "1" }),
  };
}
