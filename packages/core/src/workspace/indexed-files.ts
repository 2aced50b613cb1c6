// What a file held that was as the index has it. Git stores some files in another form than the
// working tree had them, and the index's note of each one's size tells which form that was.
import { Git } from "./git.ts";

/** Up to this many files are named to git one by one. */
const FEW_FILES = 100;
const DEBUG_ENTRY = /([^\0]+)\0(?: {2}.*\n){4} {2}size: (\d+).*\n/gy;

/** The bytes of these files, from their names and object ids. It leaves out what `fits` refuses. */
export async function readIndexed(
  git: Git,
  ids: ReadonlyMap<string, string>,
  fits: (size: number) => boolean,
): Promise<Map<string, Buffer>> {
  const sizes = await sizesOf(git, [...ids.keys()]);
  const wanted = [...ids].filter(([name]) => fits(sizes.get(name) ?? Infinity));
  const batch = await git.bytes(
    ["cat-file", "--batch"],
    wanted.map(([, id]) => `${id}\n`).join(""),
  );
  const files = new Map<string, Buffer>();
  let offset = 0;
  for (const [name, id] of wanted) {
    const start = batch.indexOf("\n", offset) + 1;
    const [, type, length] = batch.toString("latin1", offset, start).split(" ");
    offset = start;
    // A partial clone may lack the object.
    if (type !== "blob") continue;
    const blob = batch.subarray(start, start + Number(length));
    offset += blob.length + 1;
    const size = sizes.get(name);
    const bytes = blob.length === size ? blob : withCrlf(blob);
    files.set(
      name,
      bytes.length === size
        ? bytes
        : await git.bytes(["cat-file", "--filters", `--path=${name}`, id]),
    );
  }
  return files;
}

async function sizesOf(git: Git, names: readonly string[]): Promise<Map<string, number>> {
  const specs = names.length <= FEW_FILES ? names.map((name) => `:(literal)${name}`) : [];
  const listing = await git.text(["ls-files", "-z", "--debug", "--", ...specs]);
  return new Map(listing.matchAll(DEBUG_ENTRY).map(([, name = "", size]) => [name, Number(size)]));
}

function withCrlf(bytes: Buffer): Buffer {
  return Buffer.from(bytes.toString("latin1").replaceAll(/\r?\n/g, "\r\n"), "latin1");
}
