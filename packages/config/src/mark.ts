import { join } from "node:path";

import { fingerprint, resolvePath, stitchworkHome } from "@stitchwork/core/base";

import type { ConfigSource } from "./config.ts";
import { findProject, inMainCheckout, PROJECT_FILE, USER_FILE } from "./places.ts";
import { recordFile } from "./trust.ts";

/** Gives a quick function whose answer changes whenever `readConfig` would read something else. */
export function configMarker({
  cwd = ".",
  env = process.env,
  configFile,
}: ConfigSource): () => string {
  const project = findProject(cwd);
  const trusted = [project, inMainCheckout(project) ?? []].flat();
  const files = [
    join(stitchworkHome(env), USER_FILE),
    ...(configFile ? [resolvePath(cwd, configFile, env)] : []),
    ...project.folders.map((folder) => join(folder, PROJECT_FILE)),
    ...trusted.flatMap((each) =>
      [undefined, ...each.folders.map((folder) => join(folder, PROJECT_FILE))].map((file) =>
        recordFile({ ...each, file }, env),
      ),
    ),
  ];
  return () => fingerprint(files);
}
