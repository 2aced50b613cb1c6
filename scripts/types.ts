// Gives each package its declarations, then points the umbrella's at its own copies.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, posix, relative, sep } from "node:path";

const TYPES = "dist/types";

/** The file behind one of a package's entry points, as an import names it. */
function sourceOf(name: string, subpath: string): string {
  const manifest = readFileSync(join("packages", name, "package.json"), "utf8");
  const { exports } = JSON.parse(manifest) as { exports: Record<string, Record<string, string>> };
  return String(exports[`.${subpath}`]?.["@stitchwork/source"]).replace(/\.ts$/, ".js");
}

const files = readdirSync(TYPES, { recursive: true, withFileTypes: true })
  .filter((entry) => entry.isFile())
  .map((entry) => join(entry.parentPath, entry.name));

// With this marker, a class of the umbrella would not fit where @stitchwork/core's is expected.
for (const file of files) {
  writeFileSync(file, readFileSync(file, "utf8").replaceAll(/^ *#private;\r?\n/gm, ""));
}

for (const name of readdirSync("packages")) {
  const declarations = join(TYPES, "packages", name, "src");
  if (existsSync(declarations)) {
    cpSync(declarations, join("packages", name, "dist"), { recursive: true });
  }
}

for (const file of files) {
  const packages = relative(dirname(file), join(TYPES, "packages")).replaceAll(sep, "/");
  const local = readFileSync(file, "utf8").replaceAll(
    /(?<=from |import\()"@stitchwork\/([\w-]+)(\/\w+)?"/g,
    (_match, name: string, subpath: string = "") =>
      `"./${posix.join(packages, name, sourceOf(name, subpath))}"`,
  );
  writeFileSync(file, local);
}
