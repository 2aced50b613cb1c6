import type { Command } from "commander";

/** A file in ../commands. Its default export takes the flags and arguments, and gives the exit code. */
interface CommandModule {
  readonly default: (flags: never, ...args: never[]) => number | Promise<number>;
}

/** An action that loads its command's code only when it runs. */
export function lazy(load: () => Promise<CommandModule>): (this: Command) => Promise<void> {
  return async function () {
    // These must not pay for zod.
    const isLight =
      ["serve", "statusline", "task"].includes(this.name()) || this.parent?.name() === "task";
    if (!isLight) await import("../quick-start.ts");
    const { default: action } = await load();
    const args = this.processedArgs as never[];
    process.exitCode = await action(this.optsWithGlobals() as never, ...args);
  };
}
