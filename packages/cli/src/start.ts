// Loads the built command. Node's own cache holds only the code at the top of a file, so each
// function is compiled again in every run. This one is taken at the end, and holds all that ran.
import {
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createRequire, enableCompileCache, getCompileCacheDir } from "node:module";
import { join } from "node:path";
import { Script } from "node:vm";

/** Later runs may need other functions than the first did. */
const FRESH_MS = 3_600_000;

/** The first line of a cache file. The code of the files follows, in this order. */
interface Contents {
  readonly build: string;
  readonly sizes: Record<string, number>;
}

/** Runs `main.js` of a folder whose CommonJS files require only each other and Node's modules. */
export function start(folder: string): void {
  const requireBuiltin = createRequire(join(folder, "main.js"));
  const cache = new CodeCache(folder);
  const modules = new Map<string, { exports: unknown }>();

  function load(name: string): unknown {
    if (!name.startsWith("./")) return requireBuiltin(name);
    let module = modules.get(name);
    if (!module) {
      modules.set(name, (module = { exports: {} }));
      const file = join(folder, name);
      const source = `(function(module,exports,require,__filename){${readFileSync(file, "utf8")}\n})`;
      const run = cache.compile(file, source).runInThisContext() as (...given: unknown[]) => void;
      run(module, module.exports, load, file);
    }
    return module.exports;
  }

  process.on("exit", (code) => code === 0 && cache.save());
  load("./main.js");
}

/** Each command has its own, so that a light one reads no more than it needs. */
class CodeCache {
  readonly #path: string | undefined;
  readonly #build: string;
  readonly #stored = new Map<string, Buffer>();
  readonly #scripts = new Map<string, Script>();
  #isOutdated = true;

  constructor(folder: string) {
    // V8 compares only the length of a source. Every other file has a hash in its name.
    const { ino, ctimeMs } = statSync(join(folder, "main.js"));
    this.#build = `${ino} ${ctimeMs}`;
    enableCompileCache();
    const cacheFolder = getCompileCacheDir();
    this.#path = cacheFolder && join(cacheFolder, `stitchwork-${commandName()}`);
    try {
      if (this.#path) this.#read(this.#path);
    } catch {
      // There is none yet, or it is damaged.
    }
  }

  compile(filename: string, source: string): Script {
    const script = new Script(source, { filename, cachedData: this.#stored.get(filename) });
    this.#isOutdated ||= script.cachedDataRejected !== false;
    this.#scripts.set(filename, script);
    return script;
  }

  save(): void {
    if (!this.#path || !this.#isOutdated) return;
    const code = this.#stored;
    for (const [file, script] of this.#scripts) code.set(file, script.createCachedData());
    const sizes = Object.fromEntries([...code].map(([file, { length }]) => [file, length]));
    const contents: Contents = { build: this.#build, sizes };
    const bytes = Buffer.concat([Buffer.from(`${JSON.stringify(contents)}\n`), ...code.values()]);
    const draft = `${this.#path}.${process.pid}`;
    try {
      // V8 has no checksum, so half a file must never get the name.
      writeFileSync(draft, bytes, { flag: "wx", mode: 0o600, flush: true });
      renameSync(draft, this.#path);
    } catch {
      // The command works without it.
      if (existsSync(draft)) rmSync(draft);
    }
  }

  #read(path: string): void {
    const file = openSync(path, "r");
    const { uid, mtimeMs } = fstatSync(file);
    const bytes = readFileSync(file);
    closeSync(file);
    // It is code, in a folder that other users may share.
    if (uid !== (process.getuid?.() ?? uid)) return;

    let offset = bytes.indexOf("\n") + 1;
    const { build, sizes } = JSON.parse(bytes.toString("utf8", 0, offset)) as Contents;
    if (build !== this.#build) return;
    const total = Object.values(sizes).reduce((sum, size) => sum + size, offset);
    if (total !== bytes.length) return;
    for (const [name, size] of Object.entries(sizes)) {
      this.#stored.set(name, bytes.subarray(offset, (offset += size)));
    }
    this.#isOutdated = Date.now() - mtimeMs > FRESH_MS;
  }
}

function commandName(): string {
  const [first = "", second = ""] = process.argv.slice(2);
  const name = first === "task" ? `${first}-${second}` : first;
  return /^[a-z-]{1,16}$/.test(name) ? name : "other";
}
