import { createClient, type Stop } from "../engine/allcall.js";
import { count, counted } from "../format.js";
import { REMEDIES } from "../remedies.js";
import type { Ending, Run } from "../run.js";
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
export async function runBatch(run: Run, view: ResultsView, running: AbortController): Promise<Ending> {
  const { addresses, metadata, descriptorSet } = run.fleet;
  const client = await createClient({ descriptorSet, defaultValues: true });
  const options = { ...run.options, metadata, signal: running.signal, ordered: false, csv: true, remedies: REMEDIES };
  const job = await client.job({ ...run.rows, address: addresses, method: run.method }, options);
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
    results.finish();
    view.redraw();
  }
  const ending = isFull ? `Stopped at ${count(MOST_ROWS)} rows` : job.stopped ? ENDINGS[job.stopped] : "Done";
  const succeeded = results.counts.get("OK") ?? 0;
  const text = `${ending}: ${count(succeeded)} of ${counted(job.calls, "call")} succeeded`;
  return { text, succeeded, failed: job.calls - succeeded };
}
