/** The options of a program that are known to be safe. */
export interface SafeOptions {
  /** Letters that take no value. With `0`, also a count such as `-20`. */
  readonly flags?: string;
  /** Letters that take a value, which names no file and no program. */
  readonly valued?: string;
  /** Letters whose value can be left out, and so must be attached. */
  readonly attached?: string;
  /** Names, with spaces between. `name=` takes a value, and `name?` may have one after an `=`. */
  readonly long?: string;
}

export interface Arguments {
  readonly operands: string[];
  /** Each option by its letter or name, with its values. */
  readonly options: Map<string, string[]>;
}

/** Splits arguments as getopt does. It is undefined if one is an option that is not listed. */
export function readArguments(args: readonly string[], safe: SafeOptions): Arguments | undefined {
  const { flags = "", valued = "", attached = "" } = safe;
  const long = safe.long?.split(/\s+/) ?? [];
  const read: Arguments = { operands: [], options: new Map() };
  const note = (name: string, value = ""): void =>
    void read.options.set(name, [...(read.options.get(name) ?? []), value]);

  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === "--") read.operands.push(...rest.splice(0));
    else if (!/^-./s.test(arg)) read.operands.push(arg);
    else if (arg.startsWith("--")) {
      const [, name = "", value] = /^--([\w-]+)(?:=(.*))?$/s.exec(arg) ?? [];
      if (long.includes(`${name}=`)) note(name, value ?? rest.shift());
      else if (long.includes(`${name}?`) || (long.includes(name) && value === undefined)) {
        note(name, value);
      } else return undefined;
    } else {
      for (let at = 1; at < arg.length; at++) {
        const letter = arg.charAt(at);
        if (valued.includes(letter) || attached.includes(letter)) {
          note(letter, arg.slice(at + 1) || (valued.includes(letter) ? rest.shift() : ""));
          break;
        }
        if (!flags.includes(letter) && !(/\d/.test(letter) && flags.includes("0"))) {
          return undefined;
        }
        note(letter);
      }
    }
  }
  return read;
}
