import type { WorkspaceReader } from "../diagnostics/workspaces.ts";
import { AgentList } from "./agent-list.ts";
import { fill, flow, type Line, type Size } from "./frame.ts";
import type { Input, Key } from "./input.ts";
import { renderConversation, viewportFor } from "./render-conversation.ts";
import { LIST_TOP, renderList } from "./render-list.ts";
import type { Quota } from "./render-quota.ts";
import { WatchedSession } from "./watched-session.ts";

const SMALLEST: Size = { columns: 72, rows: 12 };
const WHEEL_ROWS = 3;
const MAX_FILTER_LENGTH = 200;
const LETTER_KEYS: Record<string, Key> = { j: "down", k: "up", q: "interrupt" };

/** The state of `top`, and what each key does to it. It knows no terminal. */
export class Top {
  hasQuit = false;
  /** A text says why the quota cannot be read. */
  quota: Quota | string | undefined;
  readonly #reader: WorkspaceReader;
  readonly #list = new AgentList();
  #size: Size;
  #all: boolean;
  #isTyping = false;
  #warnings: string[] = [];
  #watched: WatchedSession | undefined;
  #inView = { top: 0, height: 0 };

  constructor(reader: WorkspaceReader, size: Size, all: boolean) {
    this.#reader = reader;
    this.#size = size;
    this.#all = all;
    this.refresh();
  }

  refresh(): void {
    if (this.#watched) return this.#watched.refresh();
    const { workspaces, warnings } = this.#reader.read(this.#all);
    this.#list.update(workspaces);
    this.#warnings = warnings.map(({ message }) => message);
  }

  resize(size: Size): void {
    this.#size = size;
    this.#watched?.resize(size);
  }

  render(): Line[] {
    const { columns, rows } = this.#size;
    if (columns < SMALLEST.columns || rows < SMALLEST.rows) {
      const needed = `${SMALLEST.columns}x${SMALLEST.rows}`;
      const texts = ["Terminal too small", `${columns}x${rows}, needs ${needed}`, "q quits"];
      const lines = texts.map((text) => ({ spans: flow([[text]], columns) }));
      return fill(lines, rows);
    }
    if (this.#watched) return renderConversation(this.#watched, this.#size);

    const { quota } = this;
    const view = {
      list: this.#list,
      all: this.#all,
      isTyping: this.#isTyping,
      quota: typeof quota === "string" ? undefined : quota,
      warnings: typeof quota === "string" ? [...this.#warnings, quota] : this.#warnings,
      now: Date.now(),
    };
    const { lines, ...inView } = renderList(view, this.#size);
    this.#inView = inView;
    return lines;
  }

  handle(input: Input): void {
    if (input.type === "click") this.#click(input.row - LIST_TOP);
    else if (input.type === "character") this.#type(input.character);
    else this.#press(input.key);
  }

  close(): void {
    this.#watched?.close();
    this.#watched = undefined;
  }

  #click(row: number): void {
    const { top, height } = this.#inView;
    const isOnRow = row >= 0 && row < height && top + row < this.#list.rows.length;
    if (isOnRow && !this.#watched) this.#list.select(top + row);
  }

  #type(character: string): void {
    const key = LETTER_KEYS[character];
    if (this.#isTyping) {
      const { filter } = this.#list;
      if (filter.length < MAX_FILTER_LENGTH) this.#list.setFilter(filter + character);
    } else if (key) {
      this.#press(key);
    } else if (character === "r") {
      this.refresh();
    } else if (character === "a" && !this.#watched) {
      this.#all = !this.#all;
      this.refresh();
    } else if (character === "/" && !this.#watched) {
      this.#isTyping = true;
    }
  }

  #press(key: Key): void {
    if (key === "interrupt") this.hasQuit = true;
    else if (this.#watched) this.#pressInConversation(key, this.#watched);
    else this.#pressInList(key);
  }

  #pressInList(key: Key): void {
    const list = this.#list;
    if (key === "escape") {
      this.#isTyping = false;
      list.setFilter("");
    } else if (key === "backspace") {
      if (this.#isTyping) list.setFilter(list.filter.replace(/.$/u, ""));
    } else if (key === "enter") {
      if (this.#isTyping) this.#isTyping = false;
      else this.#attach();
    } else {
      list.select(list.index + distanceOf(key, this.#inView.height, 1));
    }
  }

  #pressInConversation(key: Key, attachment: WatchedSession): void {
    if (key === "escape") {
      this.close();
      return this.refresh();
    }
    const rows = distanceOf(key, viewportFor(this.#size).height - 1, WHEEL_ROWS);
    attachment.use((conversation) => {
      if (key === "home") conversation.toStart();
      else if (key === "end") conversation.toEnd();
      else if (rows !== 0) conversation.scroll(rows);
    });
  }

  #attach(): void {
    const { workspace, branch } = this.#list.selected ?? {};
    if (!workspace || !branch) return;
    this.#watched = new WatchedSession(workspace.instance.snapshotPath, branch.session, this.#size);
  }
}

function distanceOf(key: Key, page: number, notch: number): number {
  const distances: Partial<Record<Key, number>> = {
    up: -1,
    down: 1,
    pageUp: -page,
    pageDown: page,
    wheelUp: -notch,
    wheelDown: notch,
    home: -Infinity,
    end: Infinity,
  };
  return distances[key] ?? 0;
}
