/** A file as it was at one moment. */
export interface FileVersion {
  /** As git writes it: a file, an executable or a link. */
  readonly mode: "100644" | "100755" | "120000";
  /** The id that git would give its bytes. Absent where there is no copy, as of a very large file. */
  readonly id?: string;
  /** Its permission bits, where they are known. */
  readonly permissions?: number;
  /** Changes whenever the file is touched. */
  readonly stamp?: string;
}

/** A file that changed. A side is undefined where there was no file. */
export interface Difference {
  /** Absolute. */
  readonly path: string;
  readonly before: FileVersion | undefined;
  readonly after: FileVersion | undefined;
}

/** What one turn or one undo did to the files. The journal keeps each version under its id. */
export interface ChangeSet {
  /** The turn's id, or the undo's. */
  readonly id: string;
  readonly sessionId: string;
  readonly undoes?: string;
  /** The top of the repository, or else the working folder. */
  readonly root: string;
  readonly cwd: string;
  readonly startedAt: number;
  readonly files: readonly Difference[];
  readonly isPartial: boolean;
}
