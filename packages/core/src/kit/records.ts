// Synchronous calls are several times faster here than the thread pool. Each read is short, and the
// event loop gets a turn between them.
import { closeSync, openSync, statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";

import type { UsageBatch, UsageQuery, UsageRecord } from "../adapter/adapter.ts";
import {
  bytesAt,
  CHUNK_BYTES,
  type Line,
  NEWLINE,
  type OpenFile,
  parseLine,
  transcriptsIn,
  unlessUnreadable,
  wholeLinesAt,
} from "./json-lines.ts";

/** The file that a line comes from. */
export interface RecordFile {
  readonly path: string;
  /** Its first line. */
  readonly header: Line | undefined;
  /** Whether the text stands before the current line. It looks back 8 MiB, for one text a file. */
  hasEarlier(text: string): boolean;
}

/** Where a CLI keeps its JSON Lines records, and how to read one. */
export interface RecordOptions {
  /** Searched at any depth for `*.jsonl`. They need not exist. */
  readonly folders: readonly string[];
  readonly query: UsageQuery;
  /** Only the lines that contain this are given to `parse`. */
  readonly marker: string;
  /** When any line was written, if it says. Default: its `timestamp`, as an ISO time. */
  readonly timeOf?: (line: Line) => number | undefined;
  readonly parse: (line: Line, file: RecordFile) => UsageRecord | undefined;
}

const PROBE_BYTES = 1 << 16;
const LOOK_BACK_BYTES = 8 << 20;

/** Reads the usage records that have been added to a tree of transcripts since the last time. */
export async function* readTranscripts(options: RecordOptions): AsyncIterable<UsageBatch> {
  for (const path of options.folders.flatMap(transcriptsIn)) {
    const stats = unlessUnreadable(() => statSync(path));
    if (!stats || stats.mtimeMs < options.query.since) continue;
    const position = options.query.positionOf(path);
    if (position === stats.size) continue;

    const file = unlessUnreadable(() => openSync(path, "r"));
    if (file === undefined) continue;
    try {
      yield await readFile({ path, file, size: stats.size }, position, options);
    } finally {
      closeSync(file);
    }
  }
}

async function readFile(
  open: OpenFile,
  known: number,
  options: RecordOptions,
): Promise<UsageBatch> {
  const { query, marker, parse } = options;
  // A position that no longer follows a line break means that the file was cut or rewritten.
  const isIntact = known > 0 && known < open.size && bytesAt(open, known - 1, 1)[0] === NEWLINE;
  let position = skipOldPart(open, isIntact ? known : 0, options);
  let transcript: RecordFile | undefined;
  const records: UsageRecord[] = [];
  const earlier = { from: 0, to: 0, isFound: false };
  function hasEarlier(text: string): boolean {
    const from = Math.max(earlier.from, earlier.to - LOOK_BACK_BYTES);
    earlier.from = earlier.to;
    return (earlier.isFound ||= bytesAt(open, from, earlier.to - from).includes(text));
  }

  for (let chunk; (chunk = wholeLinesAt(open, position, CHUNK_BYTES)); position = chunk.end) {
    const { bytes } = chunk;
    for (let hit = bytes.indexOf(marker); hit >= 0 && hit < bytes.length;) {
      const end = bytes.indexOf(NEWLINE, hit);
      const line = parseLine(bytes.subarray(bytes.lastIndexOf(NEWLINE, hit) + 1, end));
      earlier.to = position + end;
      transcript ??= { path: open.path, header: firstLine(open), hasEarlier };
      const file = transcript;
      const record = line && unlessUnreadable(() => parse(line, file));
      if (record && record.at >= query.since) records.push(record);
      hit = bytes.indexOf(marker, end + 1);
    }
    await setImmediate();
  }
  return { source: open.path, position, records };
}

/** Bisects by time for a line start at or after `start` that has only old lines before it. */
function skipOldPart(open: OpenFile, start: number, options: RecordOptions): number {
  let [low, high] = [start, open.size];
  while (high - low > CHUNK_BYTES) {
    const middle = Math.floor((low + high) / 2);
    const probe = latestTimeAfter(open, middle, options);
    if (probe && probe.time < options.query.since && probe.start < high) low = probe.start;
    else high = middle;
  }
  return low;
}

/** The latest time among a few lines, since a single one may be a copy with an older time. */
function latestTimeAfter(
  open: OpenFile,
  offset: number,
  { timeOf = ({ timestamp }) => Date.parse(timestamp as string) }: RecordOptions,
): { start: number; time: number } | undefined {
  const first = wholeLinesAt(open, offset, PROBE_BYTES);
  if (!first) return undefined;
  const start = first.end;
  let chunk = wholeLinesAt(open, start, PROBE_BYTES);
  for (let tries = 0; chunk && tries < 4; tries++) {
    const times = chunk.bytes
      .toString()
      .split("\n", 16)
      .map((text) => {
        const line = parseLine(text);
        return (line && unlessUnreadable(() => timeOf(line))) ?? NaN;
      })
      .filter(Number.isFinite);
    if (times.length > 0) return { start, time: Math.max(...times) };
    chunk = wholeLinesAt(open, chunk.end, PROBE_BYTES);
  }
  return undefined;
}

function firstLine(open: OpenFile): Line | undefined {
  const bytes = wholeLinesAt(open, 0, PROBE_BYTES)?.bytes;
  return bytes && parseLine(bytes.subarray(0, bytes.indexOf(NEWLINE)));
}
