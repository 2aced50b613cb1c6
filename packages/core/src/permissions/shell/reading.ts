import type { ContentSearch } from "../../model/action.ts";
import { type Arguments, readArguments, type SafeOptions } from "./options.ts";

/** What a command that only reads looks at. */
export interface Reading {
  /** The files whose content it may show. */
  readonly files?: readonly string[];
  /** The files of which it shows only names, sizes and the like. */
  readonly names?: readonly string[];
  /** Set if it also shows the content of what lies below its `files`. */
  readonly search?: ContentSearch;
  /** True if it does what the repository's git config says. */
  readonly usesGit?: boolean;
  /** True if there is no telling beforehand what it opens, so that only a sandbox can hold it. */
  readonly isOpenEnded?: boolean;
}

/** Gives undefined unless the arguments are known to make the program only read. */
export type Reader = (args: readonly string[]) => Reading | undefined;

/** A program with these options. By default it shows the files that are its operands. */
export function reader(
  safe: SafeOptions,
  read: (args: Arguments) => Reading | undefined = ({ operands }) => ({ files: operands }),
): Reader {
  return (args) => {
    const known = readArguments(args, safe);
    return known && read(known);
  };
}

/** The reading of a program that only describes its operands, or else the folder that it runs in. */
export function namesOnly({ operands }: Arguments): Reading {
  return { names: operands };
}

/** The reading of a program that opens no file. */
export function nothing(): Reading {
  return {};
}
