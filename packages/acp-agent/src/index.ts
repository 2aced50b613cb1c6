export { type AcpAgentOptions, createAcpAgent, type GatewaySource } from "./agent.ts";
export { serveStdio } from "./stdio.ts";
