// The protocol requires only stdio of an agent, and the gateway's own MCP servers are on HTTP.
import { type Host, type McpServer, supportFile } from "@stitchwork/core/adapter";

/** Posts each line of stdin, and prints each message of the answer. It has to run with no package installed. */
const BRIDGE = String.raw`
const { createInterface } = process.getBuiltinModule("node:readline");

const { url, headers: own } = JSON.parse(process.env.STITCHWORK_MCP_SERVER);
const { request } = process.getBuiltinModule(url.startsWith("https:") ? "node:https" : "node:http");
const headers = { ...own, "content-type": "application/json", accept: "application/json, text/event-stream" };

function print(text) {
  const message = JSON.parse(text);
  if (message.result?.protocolVersion) headers["mcp-protocol-version"] = message.result.protocolVersion;
  process.stdout.write(JSON.stringify(message) + "\n");
}

async function post(line, { method, params }) {
  const revision = params?._meta?.["io.modelcontextprotocol/protocolVersion"];
  const name = params?.name ?? params?.uri;
  const routing = revision && { "mcp-protocol-version": revision, "mcp-method": method, ...(name && { "mcp-name": name }) };
  const response = await new Promise((resolve, reject) => {
    request(url, { method: "POST", headers: { ...headers, ...routing } }, resolve).on("error", reject).end(line);
  });
  if (response.headers["mcp-session-id"]) headers["mcp-session-id"] = response.headers["mcp-session-id"];
  const isStream = response.headers["content-type"]?.startsWith("text/event-stream");
  let text = "";
  for await (const row of createInterface({ input: response, crlfDelay: Infinity })) {
    if (!isStream) text += row;
    else if (row.startsWith("data:")) text += row.slice(5).trim();
    else if (row === "" && text) text = (print(text), "");
  }
  if (response.statusCode >= 300) throw new Error("HTTP " + response.statusCode + " " + text.slice(0, 500));
  if (text) print(text);
}

for await (const line of createInterface({ input: process.stdin })) {
  if (!line.trim()) continue;
  const { id, method, params } = JSON.parse(line);
  const posting = post(line, { method, params }).catch(({ message }) => {
    if (id !== undefined && method) print(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32603, message } }));
  });
  if (method === "initialize") await posting;
}
process.exit();
`;

/** An HTTP server as a command. Its headers go in the environment, which other users cannot read. */
export function overStdio(
  { name, url, headers }: Extract<McpServer, { url: string }>,
  host: Host,
): McpServer {
  return {
    name,
    command: process.execPath,
    args: [supportFile(host, "mcp-bridge.mjs", BRIDGE)],
    // An editor's own Node.js is Electron.
    env: { STITCHWORK_MCP_SERVER: JSON.stringify({ url, headers }), ELECTRON_RUN_AS_NODE: "1" },
  };
}
