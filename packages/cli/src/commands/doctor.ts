import type { AgentHealth, Gateway, RunResult } from "@stitchwork/core";
import { formatDuration, messageOf } from "@stitchwork/core/base";

import { catchInterruption, EXIT } from "../exit.ts";
import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { formatElapsed } from "../run/summary.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { oneLine, plural, table } from "../terminal/text.ts";

type LiveCheck = Pick<RunResult, "ok" | "billing" | "durationMs" | "usage" | "failure">;
type Checked = AgentHealth & { live?: LiveCheck };

const BILLING = {
  subscription: "subscription",
  api: "billed per token",
  overage: "past its plan, billed per token",
  unknown: "billing unknown",
};

/** `stitchwork doctor`. Without --live, it fails only when the ledger cannot be used. */
export default function doctor(flags: CommonFlags & { live?: boolean }): Promise<number> {
  const config = configFor(flags);
  return withGateway(config, async (gateway) => {
    const interruption = catchInterruption();
    const { ledgerUrl, ledgerPath } = config.values;
    const ledger = {
      // The address may hold a password.
      location: ledgerUrl ? `Redis at ${new URL(ledgerUrl).host}` : String(ledgerPath),
      problem: await gateway.ledger.attempts({ limit: 1 }).then(() => undefined, messageOf),
    };
    for (const warning of gateway.ledger.warnings) stderr.warn(warning);
    const [health, sandboxProblem] = await Promise.all([
      gateway.diagnose(),
      gateway.sandboxProblem(),
    ]);
    const sandbox = { works: sandboxProblem === undefined, problem: sandboxProblem };
    const isLive = flags.live && !ledger.problem;
    const agents: Checked[] = isLive
      ? await Promise.all(health.map((agent) => tryPrompt(gateway, agent, interruption.signal)))
      : health;
    const configFiles = config.layers.map(({ file }) => file);
    const project = { root: config.project.root, trusted: config.trusted };

    if (flags.json) {
      stdout.json({ node: process.versions.node, configFiles, project, ledger, sandbox, agents });
    } else {
      const setup = [
        ["config", configFiles.join(", ") || "none, so the defaults apply"],
        ["project", `${project.root} (${project.trusted ? "trusted" : "not trusted"})`],
        ["limits", describeLimits(gateway)],
        ["ledger", ledger.problem ?? ledger.location],
        ["sandbox", sandbox.problem ?? "works, so approve-sandboxed can be used"],
      ];
      stdout.line(table(agents.flatMap(rowsOf)));
      stdout.line();
      stdout.line(
        table(setup.map(([key = "", text = ""]) => [stdout.paint("dim", key), oneLine(text)])),
      );
    }

    const tried = agents.flatMap(({ live }) => live ?? []);
    const liveFailed = flags.live && (tried.length === 0 || tried.some(({ ok }) => !ok));
    return interruption.exitCode ?? (ledger.problem || liveFailed ? EXIT.failed : EXIT.ok);
  });
}

async function tryPrompt(
  gateway: Gateway,
  agent: AgentHealth,
  signal: AbortSignal,
): Promise<Checked> {
  if (!agent.available || !agent.enabled || agent.optIn) return agent;
  const prompt = "Reply with the one word OK. Use no tools.";
  const result = await gateway.run({ agent: agent.id, prompt, timeoutSeconds: 90, signal });
  const { ok, billing, durationMs, usage, failure } = result;
  return { ...agent, live: { ok, billing, durationMs, usage, failure } };
}

function describeLimits({ settings }: Gateway): string {
  const limited = Object.entries(settings.agents).flatMap(([id, { limits }]) => {
    const amounts = [
      limits?.requests && plural(limits.requests, "request"),
      limits?.tokens && plural(limits.tokens, "token"),
    ].filter(Boolean);
    return amounts.length > 0 ? `${id} ${amounts.join(" and ")}` : [];
  });
  if (limited.length === 0) return "none set, so only the vendors' own apply";
  return `${limited.join("; ")}, in any ${formatDuration(settings.windowMinutes * 60_000)}`;
}

function rowsOf(agent: Checked): string[][] {
  if (!agent.enabled) return [[stdout.paint("dim", `- ${agent.id}`), "disabled"]];
  const { problem, fix, live, leftOut } = agent;
  const summary = describe(agent);
  const details = [
    problem && !summary.includes(problem) && stdout.paint("red", oneLine(problem)),
    fix && `${stdout.paint("dim", "fix:")} ${stdout.paint("cyan", oneLine(fix))}`,
    leftOut && stdout.paint("yellow", `not used by auto: it ${oneLine(leftOut)}`),
    live && describeLive(live),
  ].filter((line) => typeof line === "string");
  const title = `${markOf(agent)} ${stdout.paint("bold", agent.id)}`;
  return [[title, summary], ...details.map((line) => ["", line])];
}

function markOf({ available, problem, live }: Checked): string {
  if (!available) return stdout.paint("dim", "-");
  return problem || live?.ok === false ? stdout.paint("red", "✗") : stdout.paint("green", "✓");
}

function describe({ available, version, loggedIn, billing }: AgentHealth): string {
  if (!available) return "not installed";
  const login = loggedIn ? "logged in" : "not logged in";
  return [
    oneLine(version ?? "version unknown"),
    loggedIn === null ? "login unknown" : login,
    BILLING[billing],
  ].join(" · ");
}

function describeLive({ ok, durationMs, usage, billing, failure }: LiveCheck): string {
  if (!ok) return stdout.paint("red", `no answer: ${oneLine(failure?.message ?? "")}`);
  const cost = `${plural(usage.totalTokens, "token")}, ${BILLING[billing]}`;
  return `answered in ${formatElapsed(durationMs)} (${cost})`;
}
