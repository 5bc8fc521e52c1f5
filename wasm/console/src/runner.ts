import type { Stop } from "allcall/full";
import { element, onClick, setText, showProblem } from "./dom.js";
import type { BatchForm, Job } from "./form.js";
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

/** Runs and cancels the form's batch, one at a time. */
export class Runner {
  readonly #form: BatchForm;
  readonly #view: ResultsView;
  #running: AbortController | undefined;

  constructor(form: BatchForm, view: ResultsView) {
    this.#form = form;
    this.#view = view;
    const batch = element("batch", HTMLFormElement);
    batch.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#running === undefined) void this.#start();
    });
    onClick("cancel", () => this.#running?.abort());
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#running?.abort();
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && batch.checkVisibility()) batch.requestSubmit();
    });
  }

  async #start(): Promise<void> {
    const running = new AbortController();
    this.#setRunning(running);
    showProblem("problem");
    try {
      await this.#run(await this.#form.job(), running);
    } catch (thrown) {
      showProblem("problem", thrown);
      setText("state", "Not run");
    } finally {
      this.#setRunning(undefined);
    }
  }

  async #run({ client, method, batch, options, total }: Job, running: AbortController): Promise<void> {
    const settings = { ...options, signal: running.signal };
    const events = method.serverStreaming ? client.streams(batch, settings) : client.scatter(batch, settings);
    const results = new Results(total);
    let isFull = false;
    this.#view.show(results);
    setText("state", "Running…");
    try {
      for await (const event of events) {
        results.add(event);
        isFull ||= results.rows.length > MOST_ROWS;
        if (isFull) running.abort();
      }
    } finally {
      results.finish();
      this.#view.redraw();
    }
    const ending = isFull ? `Stopped at ${count(MOST_ROWS)} rows` : events.stopped ? ENDINGS[events.stopped] : "Done";
    setText("state", `${ending}: ${count(results.counts.get("OK") ?? 0)} of ${counted(total, "call")} succeeded`);
  }

  /** A button that is being disabled hands the focus to the other, so that the keyboard keeps its place. */
  #setRunning(running: AbortController | undefined): void {
    this.#running = running;
    const [run, cancel] = [element("run", HTMLButtonElement), element("cancel", HTMLButtonElement)];
    const [on, off] = running === undefined ? [run, cancel] : [cancel, run];
    on.disabled = false;
    if (document.activeElement === off) on.focus();
    off.disabled = true;
  }
}
