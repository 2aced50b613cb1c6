import type { Journal } from "../journal/journal.ts";
import type { ChangeSet, Difference, FileVersion } from "../model/change-set.ts";

/** A version of a file with its content. */
export interface KeptVersion extends FileVersion {
  readonly bytes: Buffer;
}

/** A change of which both sides are known. */
export interface KeptDifference extends Difference {
  readonly before: KeptVersion | undefined;
  readonly after: KeptVersion | undefined;
}

/** The files of a change set, split by whether the journal has both sides. */
export function keptFiles(
  journal: Journal,
  { sessionId, files }: ChangeSet,
): { kept: KeptDifference[]; skipped: Difference[] } {
  const kept: KeptDifference[] = [];
  const skipped: Difference[] = [];
  function load(version: FileVersion | undefined): KeptVersion | undefined {
    const bytes =
      version?.id === undefined ? undefined : journal.readVersion(sessionId, version.id);
    return version && bytes && { ...version, bytes };
  }
  for (const file of files) {
    const [before, after] = [load(file.before), load(file.after)];
    if ((file.before && !before) || (file.after && !after)) skipped.push(file);
    else kept.push({ path: file.path, before, after });
  }
  return { kept, skipped };
}
