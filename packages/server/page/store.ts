// What the whole page knows, and how it stays current.
import { computed, effect, signal } from "@preact/signals";
import type { AgentHealth } from "@stitchwork/core";

import type { Activity, LabState, SkillSummary } from "../src/routes/lab.ts";
import { ApiError, call, explain, follow } from "./api.ts";

/** Other processes write to the ledger unannounced, so it is polled. */
const POLL_MS = 2000;
const HIDDEN_POLL_MS = 5000;
const SKILLS_MS = 5000;
const DIAGNOSIS_MS = 30_000;
const ANSWER_WITHIN_MS = 10_000;
/** A vendor's reading may start its CLI, which is too dear to do at every poll. */
const VENDOR_MS = 600_000;

export const lab = signal<LabState>();
export const activity = signal<Activity>();
export const skills = signal<SkillSummary[]>([]);
/** What each CLI says about itself. */
export const health = signal<AgentHealth[]>([]);
export const connection = signal<"connecting" | "live" | "lost" | "locked">("connecting");
/** Why the user's last action failed. */
export const problem = signal<string>();
/** Counts the user's actions, after which much may have changed. */
export const actions = signal(0);
/** The server's clock, by the second. */
export const now = signal(Date.now());
/** A hidden tab holds no connection: browsers allow only six to one server. */
export const visible = signal(!document.hidden);

const fragment = signal(location.hash);
export const inConsole = computed(() => fragment.value.startsWith("#/console"));
export const openSessionId = computed(() => /^#\/console\/([\w-]+)$/.exec(fragment.value)?.[1]);
export const inTasks = computed(() => fragment.value.startsWith("#/tasks"));
export const openTaskId = computed(() => /^#\/tasks\/(\w+)$/.exec(fragment.value)?.[1]);
/** The id of an earlier conversation that is to be continued. */
export const openPastId = computed(() => /^#\/console\/from\/([\w-]+)$/.exec(fragment.value)?.[1]);
export const canChange = computed(() => lab.value?.readOnly === false);
export const isLive = computed(() => connection.value === "live");
export const sessions = computed(() => activity.value?.sessions ?? []);
export const requests = computed(() => activity.value?.permissions ?? []);

let clockOffset = 0;
let lastVendorReading = 0;
let lastSkillsReading = 0;
let lastDiagnosis = { at: 0, latestRun: "" };
/** The problem that came from the server's state, and not from an action. */
let loadProblem: string | undefined;
let refreshing: Promise<void> | undefined;

/** Reads the ledger's state again. */
function refresh(): Promise<void> {
  return (refreshing ??= load().finally(() => (refreshing = undefined)));
}

/** Does something that the user asked for. It shows a failure, and resolves to whether it worked. */
export async function act(action: () => Promise<unknown>): Promise<boolean> {
  problem.value = undefined;
  try {
    await action();
    actions.value++;
    void refresh();
    return true;
  } catch (error) {
    problem.value = explain(error);
    return false;
  }
}

/** An agent's name for people. */
export function nameOf(agent: string): string {
  const name = lab.peek()?.agents.find(({ id }) => id === agent)?.name;
  return name === undefined ? agent : splitName(name).title;
}

/** Takes "Codex (stand-in)" apart. */
export function splitName(name: string): { title: string; remark?: string } {
  const [, title = name, remark] = /^(.+) \((.+)\)$/.exec(name) ?? [];
  return { title, remark };
}

/** Keeps the signals above current while the tab is in view. */
export function stayLive(): void {
  addEventListener("hashchange", () => {
    fragment.value = location.hash;
    problem.value = undefined;
  });
  document.addEventListener("visibilitychange", () => (visible.value = !document.hidden));

  const title = document.title;
  effect(() => {
    document.title =
      requests.value.length > 0 ? `(${requests.value.length}) Waiting for you · ${title}` : title;
  });

  // Only so that the title can call a person back.
  effect(() => {
    if (visible.value) return undefined;
    const poll = setInterval(() => void loadRequests().catch(() => {}), HIDDEN_POLL_MS);
    return () => clearInterval(poll);
  });

  effect(() => {
    if (!visible.value) return undefined;
    void refresh();
    const poll = setInterval(() => void refresh(), POLL_MS);
    const tick = setInterval(() => (now.value = Date.now() + clockOffset), 1000);
    return () => [poll, tick].forEach(clearInterval);
  });

  effect(() => {
    if (!visible.value || !isLive.value) return undefined;
    const onActivity = (latest: Activity): void => {
      activity.value = latest;
      void refresh();
    };
    return follow(
      () => "/api/activity",
      ["activity"],
      onActivity,
      () => void refresh(),
    );
  });
}

async function load(): Promise<void> {
  try {
    const patience = AbortSignal.timeout(ANSWER_WITHIN_MS);
    const state = await call<LabState>("GET", "/api/state", undefined, { signal: patience });
    clockOffset = state.now - Date.now();
    now.value = state.now;
    lab.value = state;
    if (connection.peek() === "lost" || problem.peek() === loadProblem) problem.value = undefined;
    connection.value = "live";
    void loadSkills();
    void readVendors();
    void diagnose(state);
  } catch (error) {
    const status = error instanceof ApiError ? error.status : undefined;
    connection.value = status === 401 ? "locked" : "lost";
    if (status !== undefined && status !== 401) problem.value = loadProblem = explain(error);
  }
}

async function loadRequests(): Promise<void> {
  const { permissions } = await call<Pick<Activity, "permissions">>("GET", "/api/v1/permissions");
  if (activity.value) activity.value = { ...activity.value, permissions };
}

/** An attempt may have met a login that has lapsed, so each is a reason to ask again. */
async function diagnose({ runs }: LabState): Promise<void> {
  const latestRun = JSON.stringify(runs[0] ?? "");
  if (Date.now() - lastDiagnosis.at < DIAGNOSIS_MS && latestRun === lastDiagnosis.latestRun) return;
  lastDiagnosis = { at: Date.now(), latestRun };
  const answer = await call<{ agents: AgentHealth[] }>("GET", "/api/v1/diagnosis").catch(
    () => undefined,
  );
  if (answer) health.value = answer.agents;
}

async function loadSkills(): Promise<void> {
  if (Date.now() - lastSkillsReading < SKILLS_MS) return;
  lastSkillsReading = Date.now();
  const answer = await call<{ skills: SkillSummary[] }>("GET", "/api/skills").catch(
    () => undefined,
  );
  if (answer) skills.value = answer.skills;
}

async function readVendors(): Promise<void> {
  if (Date.now() - lastVendorReading < VENDOR_MS) return;
  lastVendorReading = Date.now();
  // If it fails, the gauges keep their last reading and show its age.
  await call("GET", "/api/v1/quota").then(refresh, () => {});
}
