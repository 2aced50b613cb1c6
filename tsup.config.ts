import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative } from "node:path";

import { transform } from "esbuild";
import { defineConfig, type Options } from "tsup";

import { bundlePage } from "./packages/server/src/bundle-page.ts";

// The lab's page is bundled once, and the result stands in for the module that would bundle it.
const page = `export const bundlePage = async () => (${JSON.stringify(await bundlePage())});`;

type Plugin = NonNullable<Options["esbuildPlugins"]>[number];

const common: Options = {
  format: "esm",
  target: "node22",
  // The default turns node:sqlite into a package that does not exist.
  removeNodeProtocol: false,
  silent: true,
  esbuildPlugins: [
    {
      name: "lab-page",
      setup: (build) => build.onLoad({ filter: /bundle-page\.ts$/ }, () => ({ contents: page })),
    },
  ],
  esbuildOptions(options) {
    options.conditions = ["@stitchwork/source"];
    // jsonc-parser's CommonJS build cannot be bundled.
    options.mainFields = ["module", "main"];
  },
};

const libraries = readdirSync("packages")
  .filter((name) => name !== "cli" && name !== "hub")
  .map((name): Options => ({
    ...common,
    entry: [
      `packages/${name}/src/{index,greeting,model/transcript}.ts`,
      `packages/${name}/src/**/index.ts`,
    ],
    outDir: `packages/${name}/dist`,
    external: [/^(?!packages\/)[^./]/],
    clean: true,
  }));

const umbrella: Options = {
  ...common,
  entry: ["src/*.ts", "!src/*.test.ts"],
  outDir: "dist",
  noExternal: [/^@stitchwork\//],
  clean: ["!cli/**"],
};

// A chunk would load each built-in that its files import, even for code that was left out.
// So each importer gets a stand-in, of which only the names that it uses are bundled.
const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(build) {
    build.onResolve({ filter: /^[a-z]/ }, ({ path, kind, importer }) => {
      if (!isBuiltin(path)) return undefined;
      if (kind !== "import-statement") return { path, external: true };
      const own = `${path} for ${relative(".", importer)}`;
      return { path: own, namespace: "builtin", pluginData: path };
    });
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ pluginData }) => {
      const builtin = `process.getBuiltinModule("${pluginData}")`;
      const named = Object.keys(process.getBuiltinModule(pluginData) ?? {}).map(
        (name, index) =>
          `const _${index} = /* @__PURE__ */ pick("${name}"); export { _${index} as ${name} };`,
      );
      const pick = `const pick = (name) => ${builtin}[name];`;
      return {
        contents: [pick, ...named, `export default /* @__PURE__ */ ${builtin};`].join("\n"),
      };
    });
  },
};

// zod-openapi takes all of zod to extend one class, and every command would then load all of it.
const leanZod: Plugin = {
  name: "lean-zod",
  setup(build) {
    build.onResolve({ filter: /^zod$/ }, ({ path, importer }) =>
      /@hono.zod-openapi/.test(importer) ? { path, namespace: "lean-zod" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "lean-zod" }, () => ({
      contents: 'import { ZodType } from "zod"; export const z = { ZodType };',
      resolveDir: ".",
    }));
  },
};

// Making a schema takes time, and whoever imports one from an index would load the chunks of all.
// So each importer gets an index of its own, with only the files that it takes a name from.
const ownSchemas: Plugin = {
  name: "own-schemas",
  setup(build) {
    build.onResolve({ filter: /^@stitchwork\/\w+\/schemas$/ }, async (found) => {
      const { path, kind, importer, resolveDir } = found;
      if (!importer || kind !== "import-statement") return undefined;
      const index = await build.resolve(path, { kind, resolveDir });
      const suffix = `?${relative(".", importer)}`;
      return { path: index.path, suffix, sideEffects: false, pluginData: { importer } };
    });
    build.onLoad({ filter: /schemas.index\.ts$/ }, ({ path, pluginData }) => {
      if (!pluginData) return undefined;
      const words = new Set(readFileSync(pluginData.importer, "utf8").split(/\W+/));
      const isUsed = (file: string): boolean =>
        readFileSync(join(dirname(path), file), "utf8")
          .matchAll(/^export \w+ (\w+)/gm)
          .some(([, name = ""]) => words.has(name));
      const contents = readFileSync(path, "utf8").replaceAll(
        /^export \* from "(.*)";/gm,
        (line, file: string) => (isUsed(file) ? line : ""),
      );
      return { contents, loader: "ts" };
    });
  },
};

// Only ES modules can be split into chunks, and only scripts can have the cache of start.ts.
const asScripts: NonNullable<Options["plugins"]>[number] = {
  name: "as-scripts",
  renderChunk: (code) =>
    transform(code, {
      format: "cjs",
      platform: "node",
      target: "node22",
      supported: { "dynamic-import": false },
      // It is used only for createRequire, which takes a path too.
      define: { "import.meta.url": "__filename" },
      minify: true,
      banner: '"use strict";',
    }),
  buildEnd: () => writeFileSync("dist/cli/package.json", '{ "type": "commonjs" }\n'),
};

// One bundle with every dependency inside starts in a third of the time.
const command: Options = {
  ...common,
  entry: ["packages/cli/src/{start,main}.ts"],
  outDir: "dist/cli",
  noExternal: [/./],
  esbuildPlugins: [...(common.esbuildPlugins ?? []), lazyBuiltins, leanZod, ownSchemas],
  plugins: [asScripts],
  clean: true,
};

export default defineConfig([...libraries, umbrella, command]);
