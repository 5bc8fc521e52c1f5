import type { Job, Stop } from "../engine/allcall.js";
import { showNotes } from "../form/form.js";
import { count, counted } from "../format.js";
import { MOST_ROWS, Results } from "./results.js";
import type { ResultsView } from "./results-view.js";

const ENDINGS: Record<Stop, string> = {
  cancelled: "Cancelled",
  deadline: "Out of time",
  error: "Stopped at an error",
  quorumReached: "Quorum reached",
  quorumLost: "Quorum out of reach",
  tooManyFailures: "Too many failures",
};

/** Runs a job into the view, and resolves to a line about how it ended. */
export async function runBatch(job: Job, view: ResultsView, running: AbortController): Promise<string> {
  const results = new Results(job.calls, job.csvHeader);
  let isFull = false;
  view.show(results);
  try {
    for await (const event of job) {
      results.add(event);
      isFull ||= results.rows.length > MOST_ROWS;
      if (isFull) running.abort();
    }
  } finally {
    showNotes(job.notes);
    results.finish();
    view.redraw();
  }
  const ending = isFull ? `Stopped at ${count(MOST_ROWS)} rows` : job.stopped ? ENDINGS[job.stopped] : "Done";
  return `${ending}: ${count(results.counts.get("OK") ?? 0)} of ${counted(job.calls, "call")} succeeded`;
}
