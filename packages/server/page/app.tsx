import { computed } from "@preact/signals";
import type { VNode } from "preact";

import { ConsoleView } from "./console/console-view.tsx";
import { Notices } from "./notices.tsx";
import { connection, inConsole, inTasks, lab, requests } from "./store.ts";
import icon from "./styles/icon.svg";
import { TableView } from "./table/table-view.tsx";
import { TasksView } from "./tasks/tasks-view.tsx";

const CONNECTIONS = {
  connecting: ["off", "Connecting"],
  live: ["good", "Live"],
  lost: ["bad", "Disconnected"],
  locked: ["bad", "Signed out"],
};

const inTable = computed(() => !inConsole.value && !inTasks.value);

export function App(): VNode {
  return (
    <div class={!inTable.value ? "app fills-screen" : "app"}>
      <Masthead />
      <main>
        <Notices />
        {/* Both stay mounted, so that a launch or a draft outlives a look at the other. */}
        <div hidden={!inTable.value}>
          <TableView />
        </div>
        <div class="console-frame" hidden={!inConsole.value}>
          <ConsoleView />
        </div>
        {inTasks.value && lab.value?.hasTasks && (
          <div class="console-frame">
            <TasksView />
          </div>
        )}
      </main>
    </div>
  );
}

function Masthead(): VNode {
  const [tone, label] = CONNECTIONS[connection.value];
  const waiting = requests.value.length;
  return (
    <header class="masthead">
      <h1>
        <img src={icon} alt="" width={28} height={28} />
        <span>Stitchwork</span>
      </h1>
      <nav aria-label="Views">
        <a href="#/" aria-current={inTable.value && "page"}>
          Table
        </a>
        <a href="#/console" aria-current={inConsole.value && "page"}>
          Console
          {waiting > 0 && (
            <span class="count">
              {waiting}
              <span class="spoken"> waiting</span>
            </span>
          )}
        </a>
        {lab.value?.hasTasks && (
          <a href="#/tasks" aria-current={inTasks.value && "page"}>
            Tasks
          </a>
        )}
      </nav>
      {lab.value?.readOnly && <span class="tag">Read-only</span>}
      <p class={`status ${tone}`} role="status">
        {label}
      </p>
    </header>
  );
}
