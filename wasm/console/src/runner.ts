import type { Stop } from "allcall/full";
import type { Job } from "./form.js";
import { count, counted } from "./format.js";
import { MOST_ROWS, Results } from "./results.js";
import type { ResultsView } from "./results-view.js";

const ENDINGS: Record<Stop, string> = {
  cancelled: "Cancelled",
  deadline: "Out of time",
  error: "Stopped at an error",
  quorumReached: "Quorum reached",
  quorumLost: "Quorum out of reach",
};

/** Runs a batch into the view, and resolves to a line about how it ended. */
export async function runBatch(job: Job, view: ResultsView, running: AbortController): Promise<string> {
  const { client, method, batch, total } = job;
  const options = { ...job.options, signal: running.signal };
  const events = method.serverStreaming ? client.streams(batch, options) : client.scatter(batch, options);
  const results = new Results(total);
  let isFull = false;
  view.show(results);
  try {
    for await (const event of events) {
      results.add(event);
      isFull ||= results.rows.length > MOST_ROWS;
      if (isFull) running.abort();
    }
  } finally {
    results.finish();
    view.redraw();
  }
  const ending = isFull ? `Stopped at ${count(MOST_ROWS)} rows` : events.stopped ? ENDINGS[events.stopped] : "Done";
  return `${ending}: ${count(results.counts.get("OK") ?? 0)} of ${counted(total, "call")} succeeded`;
}
