import type { Bar, Bars, Figures } from "../frame.js";
import type { Batch } from "./batch.js";
import { isFailure, type Row } from "./rows.js";

/** The waterfall has no more lanes than it has pixels, and a lane has a mark for messages at so many times. */
const MOST_LANES = 80;
const MESSAGE_MARKS = 120;

export function figuresOf(batch: Batch): Figures {
  const counts = new Map<string, number>();
  const failures = { all: 0, sent: 0, unsent: 0 };
  const latencies: number[] = [];
  for (const row of batch.rows.all) {
    counts.set(row.status, (counts.get(row.status) ?? 0) + 1);
    if (row.status === "OK") latencies.push(row.end - row.start);
    if (isFailure(row)) failures[row.mayHaveRun ? "sent" : "unsent"]++;
  }
  failures.all = failures.sent + failures.unsent;
  const sorted = Float64Array.from(latencies).sort();
  const nearestRank = (share: number) => sorted[Math.ceil(share * sorted.length) - 1];
  const { calls = 0, elapsedMs, sentCalls } = batch;
  return {
    calls,
    ended: sorted.length + failures.all,
    counts: [...counts],
    failures,
    elapsedMs,
    sentPerSecond: (1000 * sentCalls) / Math.max(elapsedMs, 1),
    medianMs: nearestRank(0.5),
    p99Ms: nearestRank(0.99),
  };
}

/** The bars of those of `rows` that were sent. */
export function barsOf(rows: readonly Row[], spanMs: number): Bars {
  const sent = rows.filter((row) => row.wasSent);
  const ranks = new Int32Array(sent.reduce((most, row) => Math.max(most, row.index + 1), 0));
  for (const row of sent) ranks[row.index] = 1;
  let calls = 0;
  for (let index = 0; index < ranks.length; index++) if (ranks[index] === 1) ranks[index] = calls++;

  const lanes = Math.min(calls, MOST_LANES);
  const byStatus = new Map<string, Map<number, Bar & { longest: number }>>();
  for (const { id, index, status, seq, start, end } of sent) {
    const lane = Math.floor(((ranks[index] ?? 0) * lanes) / calls);
    const place = lane + (seq === undefined ? 0 : lanes * Math.floor((MESSAGE_MARKS * end) / spanMs));
    const bars = byStatus.get(status) ?? new Map();
    const bar = bars.get(place);
    if (bar === undefined) {
      byStatus.set(status, bars.set(place, { id, status, lane, start, end, longest: end - start }));
      continue;
    }
    if (end - start > bar.longest) Object.assign(bar, { id, longest: end - start });
    bar.start = Math.min(bar.start, start);
    bar.end = Math.max(bar.end, end);
  }
  // Later bars are drawn over earlier ones, so that failures and messages show.
  const layer = (status: string) => (status === "OK" ? 0 : status === "MESSAGE" ? 2 : 1);
  const layers = [...byStatus].sort(([a], [b]) => layer(a) - layer(b));
  return { calls, lanes, spanMs, bars: layers.flatMap(([, bars]) => [...bars.values()]) };
}
