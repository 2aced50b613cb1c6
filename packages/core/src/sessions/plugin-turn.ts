import { type Plugin, type PluginTurn, TurnPlugins } from "../turn/plugin.ts";
import { type EventLog, tell } from "./event-log.ts";
import type { LiveTurn, TurnOwner } from "./live-turn.ts";

/** A caller's plugins, with their view of one turn. */
export function pluginsOf(
  plugins: readonly Plugin[],
  turn: LiveTurn,
  session: TurnOwner,
  log: EventLog,
): TurnPlugins {
  const view: PluginTurn = {
    get info() {
      return turn.info;
    },
    get session() {
      return session.info;
    },
    input: turn.input,
    signal: turn.signal,
    onEvent(listener) {
      const stop = log.listen(({ event }) => {
        if (event?.turnId === turn.id) tell("event", () => listener(event));
      });
      void turn.result.then(stop);
      return stop;
    },
  };
  return new TurnPlugins(plugins, view, (message) => turn.emit({ type: "warning", message }));
}
