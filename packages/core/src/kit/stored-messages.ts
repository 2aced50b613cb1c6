// Makes messages of a vendor's records, and keeps of each no more than a handover can use.
import type { ToolAction } from "../model/action.ts";
import type { Attachment } from "../model/input.ts";
import type { ToolMessage } from "../model/message.ts";

const OUTPUT_LENGTH = 2000;
const TITLE_LENGTH = 1000;

/** A recorded tool call, with the end of its output. */
export function storedCall(
  { kind, name, title, paths, mcpServer }: ToolAction,
  { status, output, exitCode }: Pick<ToolMessage, "status" | "output" | "exitCode">,
): ToolMessage {
  // A slice would keep the whole of its source in memory.
  const copy = (text: string): string => Buffer.from(text).toString();
  return {
    role: "tool",
    kind,
    name,
    title: copy(title.slice(0, TITLE_LENGTH)),
    paths,
    mcpServer,
    status,
    output: output && (output.length > OUTPUT_LENGTH ? copy(output.slice(-OUTPUT_LENGTH)) : output),
    exitCode,
  };
}

/** The image in a `data:` address, if it holds one. */
export function imageAt(url = ""): Attachment[] {
  const [start, mediaType] = /^data:(image\/[\w.+-]+);base64,/.exec(url) ?? [];
  return start && mediaType ? [{ mediaType, data: url.slice(start.length) }] : [];
}

/** An image as a `data:` address. */
export function addressOf({ mediaType, data }: Attachment): string {
  return `data:${mediaType};base64,${data}`;
}

/** A flag with its value, unless the user's own arguments have it under one of its names. */
export function unlessGiven(
  args: readonly string[],
  names: readonly [string, ...string[]],
  value: string | undefined,
): string[] {
  const isGiven = args.some((arg) => names.includes(arg.replace(/=.*/s, "")));
  return isGiven || value === undefined ? [] : [`${names[0]}=${value}`];
}
