import { element, setText } from "../dom.js";
import { count, duration } from "../format.js";
import type { Results } from "./results.js";

/** The figures of a run, its progress bar, and a count for each status that filters the rows. */
export class Summary {
  readonly #counts = element("counts", HTMLElement);
  readonly #progress = element("progress", HTMLElement);
  /** Kept between frames, so that a button keeps the focus and can be clicked during a run. */
  readonly #parts = new Map<string, { button: HTMLButtonElement; segment: HTMLElement }>();
  readonly #filter: (status: string) => void;

  constructor(filter: (status: string) => void) {
    this.#filter = filter;
  }

  clear(): void {
    this.#parts.clear();
    this.#counts.replaceChildren();
    this.#progress.replaceChildren();
  }

  draw(results: Results): void {
    const { ended, total, elapsed } = results;
    const [p50, p99] = results.percentiles(0.5, 0.99);
    setText("figure-calls", ended === total ? count(total) : `${count(ended)} / ${count(total)}`);
    setText("figure-time", duration(elapsed));
    setText("figure-rate", count(ended / Math.max(elapsed / 1000, 0.001)));
    setText("figure-p50", p50 === undefined ? "–" : duration(p50));
    setText("figure-p99", p99 === undefined ? "–" : duration(p99));
    for (const [status, rows] of results.counts) {
      const { button, segment } = this.#parts.get(status) ?? this.#add(status);
      button.textContent = `${status} ${count(rows)}`;
      button.ariaPressed = String(results.filter === status);
      segment.style.width = status === "MESSAGE" ? "0" : `${(100 * rows) / total}%`;
    }
  }

  #add(status: string) {
    const parts = { button: document.createElement("button"), segment: document.createElement("span") };
    parts.button.type = "button";
    parts.button.dataset.status = status;
    parts.segment.dataset.status = status;
    parts.button.addEventListener("click", () => this.#filter(status));
    const place = status === "OK" ? "prepend" : "append";
    this.#counts[place](parts.button);
    this.#progress[place](parts.segment);
    this.#parts.set(status, parts);
    return parts;
  }
}
