// What the user can choose in the editor: the mode, the agent and the effort.
import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import type {
  AgentInfo,
  Effort,
  PermissionMode,
  SessionSettings,
  SettingsInForce,
} from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

/** From the strictest to the widest. */
const MODES: Record<PermissionMode, { name: string; description: string }> = {
  "deny-all": { name: "Deny all", description: "Refuses whatever the agent asks for" },
  "approve-reads": { name: "Ask", description: "Reads, and asks before it edits or runs" },
  "approve-edits": { name: "Edit", description: "Edits, and asks before it runs a command" },
  "approve-sandboxed": { name: "Sandbox", description: "Edits, and runs commands in the sandbox" },
  "approve-all": { name: "Allow all", description: "Does all that no deny rule names" },
};
const MODE_IDS = Object.keys(MODES) as PermissionMode[];

const EFFORTS: Record<Effort, string> = { low: "Low", medium: "Medium", high: "High", max: "Max" };

interface Choice {
  readonly value: string;
  readonly name: string;
  readonly description?: string;
  readonly settings: SessionSettings;
}

interface Menu {
  readonly id: string;
  readonly name: string;
  readonly category: string;
  readonly choices: readonly Choice[];
  valueOf(settings: SessionSettings): string;
}

/** What a thread has been asked for, and that with the gateway's defaults. */
export interface Setup {
  readonly asked: SessionSettings;
  readonly inForce: SettingsInForce;
}

/** A session's choices, in the protocol's older form and its newer one. */
export interface Controls {
  readonly modes: SessionModeState;
  readonly configOptions: SessionConfigOption[];
}

export function isNarrower(mode: PermissionMode, than: PermissionMode): boolean {
  return MODE_IDS.indexOf(mode) < MODE_IDS.indexOf(than);
}

/** The menus of one thread. */
export class Choices {
  readonly #modes: PermissionMode[];
  readonly #menus: Menu[];

  constructor(agents: readonly AgentInfo[], ceiling: PermissionMode, initial: Setup) {
    this.#modes = MODE_IDS.filter((mode) => !isNarrower(ceiling, mode));
    this.#menus = [modeMenu(this.#modes), agentMenu(agents, initial), effortMenu()];
  }

  controlsOf(settings: SettingsInForce): Controls {
    return {
      modes: {
        currentModeId: settings.permissions,
        availableModes: this.#modes.map((id) => ({ id, ...MODES[id] })),
      },
      configOptions: this.#menus.map((menu) => ({
        type: "select",
        id: menu.id,
        name: menu.name,
        category: menu.category,
        currentValue: menu.valueOf(settings),
        options: menu.choices.map(({ value, name, description }) => ({ value, name, description })),
      })),
    };
  }

  /** The settings that a choice stands for. */
  settingsOf(id: string, value: string): SessionSettings {
    const menu = this.#menus.find((each) => each.id === id);
    const choice = menu?.choices.find((each) => each.value === value);
    if (choice) return choice.settings;
    const known = menu?.choices.map((each) => each.value) ?? this.#menus.map((each) => each.id);
    const message = `There is no ${menu ? `${id} "${value}"` : `option "${id}"`}. Choose from: ${known.join(", ")}.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }

  /** What was chosen for an earlier session, as far as it is still offered. */
  chosenIn(earlier: SessionSettings): SessionSettings {
    const chosen = this.#menus.map(
      (menu) => menu.choices.find(({ value }) => value === menu.valueOf(earlier))?.settings,
    );
    return Object.assign({}, ...chosen);
  }
}

function modeMenu(modes: readonly PermissionMode[]): Menu {
  return {
    id: "mode",
    name: "Mode",
    category: "mode",
    choices: modes.map((value) => ({ value, ...MODES[value], settings: { permissions: value } })),
    valueOf: ({ permissions = "" }) => permissions,
  };
}

function agentMenu(agents: readonly AgentInfo[], { asked, inForce }: Setup): Menu {
  const usable = agents.filter(
    ({ id, enabled, available }) => (enabled && available) || id === inForce.agent,
  );
  const auto = {
    value: "auto",
    name: "Auto",
    description: "Whichever agent has quota",
    settings: { agent: "auto", prefer: asked.prefer },
  };
  const first = usable.map(({ id, name }) => ({
    value: `prefer:${id}`,
    name: `${name} first`,
    description: "Another agent takes over at its limit",
    settings: { agent: "auto", prefer: [id] },
  }));
  const only = usable.map(({ id, name }) => ({
    value: id,
    name: `${name} only`,
    description: "Stops at its limit",
    settings: { agent: id, prefer: asked.prefer },
  }));
  return {
    id: "agent",
    name: "Agent",
    category: "model",
    choices: [auto, ...first, ...only],
    valueOf({ agent = "auto", prefer = [] }) {
      if (agent !== "auto") return agent;
      const isChosen = prefer.length === 1 && prefer.join() !== inForce.prefer?.join();
      return isChosen ? `prefer:${prefer[0]}` : "auto";
    },
  };
}

function effortMenu(): Menu {
  const levels = Object.entries(EFFORTS).map(([value, name]) => ({
    value,
    name,
    settings: { effort: value as Effort },
  }));
  return {
    id: "effort",
    name: "Effort",
    category: "thought_level",
    choices: [{ value: "default", name: "Default", settings: { effort: undefined } }, ...levels],
    valueOf: ({ effort }) => effort ?? "default",
  };
}
