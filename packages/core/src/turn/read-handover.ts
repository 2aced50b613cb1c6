// Takes a handover apart again, so that work which goes back and forth never nests one in another.
import { GO_ON } from "../model/conversation.ts";
import type { Attachment } from "../model/input.ts";
import type { MessageBody, ToolMessage, UserMessage } from "../model/message.ts";
import { toolActionSchema } from "../model/schemas/agent-events.ts";
import { ASKED, ENDINGS, INTRODUCTION, REFUSED } from "./handover.ts";

const QUOTE = String.raw`(?:> .*\n)*`;
const NEXT_ENTRY = String.raw`(?:<user>|<assistant>|</conversation>|${ASKED}|${REFUSED}|\(That turn .*)\n`;
/** The user's words are not escaped, so they end only where an entry can follow. */
const WORDS = String.raw`<user>\n(?<words>[^]*?)\n</user>\n(?=${NEXT_ENTRY})`;
const ENTRY = new RegExp(
  [
    String.raw`<assistant>\n(?<answer>${QUOTE})</assistant>\n`,
    String.raw`\(That turn .*\n`,
    String.raw`(?=${ASKED}|${REFUSED}|<user>)(?:(?<occasion>${ASKED}|${REFUSED})\n(?<about>${QUOTE})\n?)?(?:${WORDS})?`,
  ].join("|"),
  "y",
);
const IMAGES = /\n\(With (\d+) of the attached images\.\)$/;
const CALL = /^- (\w+) \((.*?)\): (.*)\n((?:> .*\n)*)/gm;
/** The call that carries the list of changed files. */
const EARLIER_EDITS = "Earlier edits";
const STEP_STATES = { " ": "pending", ">": "in_progress", x: "completed" } as const;

/** The messages that a user's message stands for: those of the handover that it holds, or itself. */
export function unfolded(message: UserMessage): MessageBody[] {
  const { text } = message;
  const start = text.indexOf(`${INTRODUCTION}\n\n<`);
  const end = text.lastIndexOf("\n</task>");
  if (start < 0 || end < start) return [message];

  const { said, rest } = conversationIn(text.slice(start + INTRODUCTION.length + 2, end));
  const taskStart = rest.indexOf("<task>\n");
  if (taskStart < 0) return [message];
  const section = (name: string): string =>
    new RegExp(`^<${name}.*>\\n([^]*?)^</${name}>`, "m").exec(rest.slice(0, taskStart))?.[1] ?? "";
  const task = rest.slice(taskStart + "<task>\n".length);
  const steps = [...section("plan").matchAll(/^> \[([ >x])\] (.*)/gm)].map(
    ([, mark, step = ""]) => ({
      text: step,
      status: STEP_STATES[mark as keyof typeof STEP_STATES],
    }),
  );
  const paths = [...section("files_changed").matchAll(/^> \w+: (.*)/gm)].map(
    ([, path = ""]) => path,
  );
  const files = {
    role: "tool",
    kind: "edit",
    name: "edit",
    title: EARLIER_EDITS,
    status: "completed",
    paths,
  } as const;

  return withImages(
    [
      ...said,
      ...(paths.length > 0 ? [files] : []),
      ...callsIn(section("tool_calls")),
      ...(steps.length > 0 ? [{ role: "plan", steps } as const] : []),
      ...(task === GO_ON ? [] : [{ role: "user", text: task } as const]),
    ],
    message.attachments ?? [],
  );
}

function conversationIn(text: string): { said: MessageBody[]; rest: string } {
  const opening = "<conversation>\n";
  const said: MessageBody[] = [];
  let at = text.startsWith(opening) ? opening.length : 0;
  for (;;) {
    ENTRY.lastIndex = at;
    const entry = ENTRY.exec(text);
    if (!entry?.[0]) return { said, rest: text.slice(at) };
    at += entry[0].length;
    const { answer, occasion, about = "", words } = entry.groups ?? {};
    if (answer) said.push({ role: "assistant", text: unquoted(answer) });
    if (occasion) {
      said.push({
        role: "user",
        via: occasion === ASKED ? "answer" : "refusal",
        about: unquoted(about),
        text: words ?? "",
      });
    } else if (words) said.push({ role: "user", text: words });
  }
}

function callsIn(section: string): ToolMessage[] {
  const calls = [...section.matchAll(CALL)].map(
    ([, kind = "", ending = "", title = "", output = ""]): ToolMessage => {
      const code = /^exit code (-?\d+)$/.exec(ending)?.[1];
      const status =
        Object.entries(ENDINGS).findLast(([, words]) => words === ending)?.[0] ??
        (code === "0" ? "completed" : "failed");
      return {
        role: "tool",
        kind: toolActionSchema.shape.kind.catch("other").parse(kind),
        name: kind,
        title,
        status: status as ToolMessage["status"],
        output: unquoted(output),
        exitCode: code === undefined ? undefined : Number(code),
      };
    },
  );
  return calls.filter(({ title }) => title !== EARLIER_EDITS).reverse();
}

/** Gives each image back to the words that it came with. The oldest may have been left out. */
function withImages(
  messages: readonly MessageBody[],
  images: readonly Attachment[],
): MessageBody[] {
  const left = [...images];
  return messages
    .toReversed()
    .map((message) => {
      const count = message.role === "user" && Number(IMAGES.exec(message.text)?.[1]);
      return count
        ? { ...message, text: message.text.replace(IMAGES, ""), attachments: left.splice(-count) }
        : message;
    })
    .reverse();
}

function unquoted(text: string): string {
  return text.replaceAll(/^> /gm, "").trimEnd();
}
