// What a client sends, in the gateway's terms.
import { fileURLToPath } from "node:url";

import type {
  BlobResourceContents,
  ContentBlock,
  EmbeddedResourceResource,
  McpServer as ClientServer,
} from "@agentclientprotocol/sdk";
import type { Attachment, McpServer, TurnInput } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

export function inputOf(blocks: readonly ContentBlock[]): TurnInput {
  const words: string[] = [];
  const files: string[] = [];
  const attachments: Attachment[] = [];
  for (const [index, block] of blocks.entries()) {
    if (block.type === "text") {
      // A mention stands inside a sentence, but two texts are two paragraphs.
      words.push(blocks[index - 1]?.type === "text" ? `\n\n${block.text}` : block.text);
    } else if (block.type === "resource_link") {
      words.push(mentionOf(block.uri));
    } else if (block.type === "image") {
      attachments.push({ mediaType: block.mimeType, data: block.data });
    } else if (block.type === "resource" && "text" in block.resource) {
      const { uri, text } = block.resource;
      words.push(mentionOf(uri));
      files.push(`The content of ${mentionOf(uri)}:\n${fenced(text)}`);
    } else if (block.type === "resource" && isImage(block.resource)) {
      attachments.push({ mediaType: block.resource.mimeType, data: block.resource.blob });
    } else {
      const message = "A prompt takes only text and images. Name any other file by its path.";
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
  }
  const prompt = [words.join(""), ...files].join("\n\n");
  const isImageAlone = prompt.trim() === "" && attachments.length > 0;
  return { prompt: isImageAlone ? "See the attached image." : prompt, attachments };
}

export function mcpServersOf(servers: readonly ClientServer[]): McpServer[] {
  const names = new Set<string>();
  return servers.map((server) => {
    // A client's name is for people, and the vendors make tool names of it.
    let name = server.name.replaceAll(/[^\w-]/g, "_").slice(0, 48) || "server";
    while (names.has(name)) name += "_";
    names.add(name);
    return "url" in server
      ? { type: server.type, name, url: server.url, headers: recordOf(server.headers) }
      : { name, command: server.command, args: server.args, env: recordOf(server.env) };
  });
}

/** Text as a Markdown code block that nothing in it can end. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** A file goes by its path. Its fragment may name the lines that were selected. */
function mentionOf(uri: string): string {
  const url = URL.parse(uri);
  const isLocal = url?.protocol === "file:" && url.host === "";
  return `\`${isLocal ? fileURLToPath(url) + url.hash : uri}\``;
}

function isImage(
  resource: EmbeddedResourceResource,
): resource is BlobResourceContents & { mimeType: string } {
  return "blob" in resource && resource.mimeType?.startsWith("image/") === true;
}

function recordOf(pairs: readonly { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}
