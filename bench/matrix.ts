// Every scenario through every door, at each size, with the echo agent.
import { type Door, type DoorName, DOORS } from "./doors.ts";
import { compare, MISSED, rounded, type Sampler, type Table, time } from "./figure.ts";
import { type Dimension, DIMENSIONS, type Scenario } from "./scenarios.ts";
import { User } from "./user.ts";

const NAMES = Object.keys(DOORS) as DoorName[];
const BASELINES: readonly DoorName[] = ["Bare client", "acpx"];
const ROUNDS = 5;
/** Long enough for the next spare to start. */
const REST_MS = 100;
const MOST_GROWTH = 12;
/** What "no growth" allows for noise: this ratio, or else this many milliseconds. */
const NOISE = { ratio: 1.5, ms: 5 };

type Times = Partial<Record<DoorName, number>>;

/** `only` picks the scenarios whose names contain it. */
export async function measure(only = ""): Promise<Table> {
  const table = [["Milliseconds", "Size", ...NAMES]];
  for (const dimension of DIMENSIONS) {
    const scenarios = dimension.scenarios.filter(({ name }) => name.includes(only));
    if (scenarios.length > 0) table.push(...(await measureDimension({ ...dimension, scenarios })));
  }
  return table;
}

async function measureDimension({ sizes, fill, scenarios }: Dimension): Promise<Table> {
  const results = scenarios.map((scenario) => ({ scenario, times: [] as Times[] }));
  for (const [label, size] of Object.entries(sizes)) {
    await User.with([], async (user) => {
      await fill?.(user, size);
      for (const { scenario, times } of results) {
        const byDoor = await (scenario.cold ? timeCold : timeWarm)(user, scenario, size);
        times.push(byDoor);
        const shown = Object.entries(byDoor).map(([name, ms]) => `${name} ${rounded(ms)}`);
        console.error(`${scenario.name} (${label}): ${shown.join(", ")}`);
      }
    });
  }
  return results.flatMap(({ scenario, times }) => rowsOf(scenario, sizes, times));
}

async function timeWarm(user: User, { trial }: Scenario, size: number): Promise<Times> {
  const doors: Door[] = [];
  try {
    const samplers: Record<string, Sampler> = {};
    const ends = [];
    for (const name of NAMES) {
      const door = await DOORS[name](user);
      doors.push(door);
      const found = await trial(door, size);
      if (!found) continue;
      ends.push(() => found.end?.());
      samplers[name] = async () => {
        await door.prepare?.();
        return time(() => found.work());
      };
    }
    const times = await compare(samplers, { rounds: ROUNDS, restMs: REST_MS });
    for (const end of ends) await end();
    return times;
  } finally {
    for (const door of doors) await door.close?.();
  }
}

function timeCold(user: User, { trial }: Scenario, size: number): Promise<Times> {
  const sample = async (name: DoorName): Promise<number> => {
    await user.untilQuiet();
    const started = performance.now();
    const door = await DOORS[name](user);
    try {
      await (await trial(door, size))?.work();
      return performance.now() - started;
    } finally {
      await door.close?.();
    }
  };
  const ours = NAMES.filter((name) => !BASELINES.includes(name));
  const samplers = Object.fromEntries(ours.map((name) => [name, () => sample(name)]));
  return compare(samplers, { rounds: ROUNDS });
}

/** The smallest size, the largest, and the growth over the last step. */
function rowsOf(scenario: Scenario, sizes: Dimension["sizes"], times: Times[]): Table {
  const labels = Object.keys(sizes);
  const rowAt = (index: number): string[] => [
    labels.at(index) ?? "",
    ...NAMES.map((name) => times.at(index)?.[name]).map((ms) => (ms ? rounded(ms) : "")),
  ];
  const first = [scenario.name, ...rowAt(0)];
  if (labels.length === 1) return [first];

  const [step = 0, largest = 0] = Object.values(sizes).slice(-2);
  const growths = NAMES.map((name) => {
    const [before, after] = times.slice(-2).map((byDoor) => byDoor[name]);
    if (!before || !after) return "";
    const ratio = after / before;
    const met =
      scenario.grows === true || scenario.grows?.includes(name)
        ? ratio <= (MOST_GROWTH / 10) * (largest / step)
        : ratio <= NOISE.ratio || after - before <= NOISE.ms;
    return `${rounded(ratio)}x${met || BASELINES.includes(name) ? "" : ` ${MISSED}`}`;
  });
  const last = rowAt(-1);
  const { SDK = 0, "Bare client": bare = 0 } = times.at(-1) ?? {};
  if (SDK > bare * (scenario.mostOverBare ?? Infinity)) last[1] += ` ${MISSED}`;
  return [first, ["", ...last], ["", `against ${labels.at(-2)}`, ...growths]];
}
