// When the server runs from source, this bundles ../page on the spot. The build replaces this file
// with its result (see tsup.config.ts), so that no published package needs esbuild.
import { fileURLToPath } from "node:url";

/** The page's code, minified. */
export interface PageBundle {
  readonly script: string;
  readonly style: string;
}

export async function bundlePage(): Promise<PageBundle> {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("../page/main.tsx", import.meta.url))],
    outdir: "page",
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    conditions: ["@stitchwork/source"],
    target: ["es2023", "chrome120", "firefox120", "safari17"],
    loader: { ".svg": "dataurl" },
  });
  const textOf = (ending: string): string =>
    outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  return { script: textOf(".js"), style: textOf(".css") };
}
