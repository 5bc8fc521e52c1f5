import { download, element, onClick, setText } from "../dom.js";
import type { Results, Row } from "./results.js";
import { Summary } from "./summary.js";
import { Table } from "./table.js";
import { Waterfall } from "./waterfall.js";

/** While rows arrive, the figures and the waterfall cost a pass over all of them, so they are drawn less often. */
const OVERVIEW_INTERVAL_MS = 150;

/** The summary, waterfall, table and selected row of a run. It draws at most once a frame. */
export class ResultsView {
  readonly #summary = new Summary((status) => this.#change((results) => results.toggleFilter(status)));
  readonly #table = new Table({
    select: (row) => this.#select(row),
    sortBy: (key) => this.#change((results) => results.sortBy(key)),
    scrolled: () => this.#schedule(),
  });
  readonly #waterfall = new Waterfall((row) => {
    this.#table.reveal(row);
    this.#select(row);
  });
  #results: Results | undefined;
  #isScheduled = false;
  #overviewDue = 0;

  constructor() {
    for (const format of ["jsonl", "csv"] as const)
      onClick(`save-${format}`, () => this.#results && download(`results.${format}`, this.#results.file(format)));
    onClick("close-detail", () => {
      this.#select(undefined);
      this.#table.focus();
    });
    new ResizeObserver(() => this.redraw()).observe(element("results", HTMLElement));
  }

  show(results: Results): void {
    this.#results = results;
    this.#summary.clear();
    element("table", HTMLElement).scrollTop = 0;
    this.#select(undefined);
  }

  redraw(): void {
    this.#overviewDue = 0;
    this.#schedule();
  }

  #change(change: (results: Results) => void): void {
    if (this.#results !== undefined) change(this.#results);
    this.redraw();
  }

  #select(row: Row | undefined): void {
    element("detail", HTMLElement).hidden = row === undefined;
    if (row !== undefined) {
      setText("detail-title", `Call ${row.event.index}`);
      element("detail-text", HTMLTextAreaElement).value = JSON.stringify(JSON.parse(row.event.jsonl), null, 2);
    }
    this.#change((results) => {
      results.selected = row;
    });
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame((now) => {
      this.#isScheduled = false;
      this.#draw(now);
    });
  }

  #draw(now: number): void {
    const results = this.#results;
    if (now >= this.#overviewDue) {
      this.#overviewDue = results?.isRunning ? now + OVERVIEW_INTERVAL_MS : Infinity;
      this.#waterfall.draw(results);
      if (results !== undefined) this.#summary.draw(results);
    }
    if (results === undefined) return;
    this.#table.draw(results);
    for (const id of ["save-jsonl", "save-csv"]) element(id, HTMLButtonElement).disabled = results.rows.length === 0;
    if (results.isRunning) this.#schedule();
  }
}
