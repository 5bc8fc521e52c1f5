import { wrap } from "comlink";
import { download, element, onClick, setText, showProblem } from "../dom.js";
import { count, counted } from "../format.js";
import type { Ending, Run } from "../run.js";
import type { Flag } from "../session.js";
import { ColumnMenu } from "./column-menu.js";
import { showDetail } from "./detail.js";
import type { FileFormat, Filter, Frame, Overview, View } from "./frame.js";
import { GroupList } from "./group-list.js";
import { Summary } from "./summary.js";
import { Table } from "./table.js";
import { Waterfall } from "./waterfall.js";
import type { ResultsWorker } from "./worker/main.js";

/** The least time between two frames of a run. Each costs the worker a pass over all rows. */
const FRAME_INTERVAL_MS = 100;

/** Starts work under the page's Run and Cancel buttons, unless something is running. */
export type StartWork = (work: (signal: AbortSignal) => Promise<Ending>) => void;

/** Runs a batch and shows its results. The job and its rows are in a worker, which gives what is in view. */
export class ResultsView {
  readonly #thread = new Worker(new URL("./worker/main.ts", import.meta.url), { type: "module" });
  readonly #worker = wrap<ResultsWorker>(this.#thread);
  /** A worker that fails answers nothing more, so every wait for it also waits for this. */
  readonly #crash = new Promise<never>((_, reject) => {
    this.#thread.addEventListener("error", ({ message = "it could not be loaded" }) =>
      reject(new Error(`the console's worker failed: ${message}; reload the page`)),
    );
  });
  readonly #view: View = { filter: undefined, sort: undefined, columns: {}, groupBy: "" };
  readonly #summary = new Summary((filter) => this.#filter(filter));
  readonly #waterfall = new Waterfall((id) => void this.#select({ id }));
  readonly #table = new Table({
    select: (target) => void this.#select(target),
    sortBy: (column) => this.#sortBy(column),
    moved: () => void this.#refresh(),
  });
  readonly #groups = new GroupList({
    groupBy: (groupBy) => this.#groupBy(groupBy),
    choose: (group) => this.#filter(group && { group }),
  });
  readonly #columnMenu = new ColumnMenu((id, isShown) => {
    this.#view.columns[id] = isShown;
    void this.#refresh();
  });
  #overview: Overview | undefined;
  #isRunning = false;
  /** It rises with each `clear`, so that a frame of an earlier batch is not drawn. */
  #batchNumber = 0;
  #isDrawing = false;
  readonly #waiting: (() => void)[] = [];
  #timer: number | undefined;

  constructor(startWork: StartWork) {
    this.#crash.catch((thrown) => showProblem("results-problem", thrown));
    for (const format of ["jsonl", "csv"] as const) {
      onClick(`save-${format}`, () => void this.#save("rows", format));
      onClick(`save-groups-${format}`, () => void this.#save("groups", format));
    }
    for (const onlyUnsent of [false, true]) {
      onClick(onlyUnsent ? "run-unsent" : "run-failures", (event) => {
        // A double click would make the calls that fail quickly twice.
        if (event.detail > 1) return;
        this.#table.focus();
        startWork((signal) => this.#follow(this.#worker.runAgain(onlyUnsent), signal));
      });
    }
    onClick("show-all", () => {
      this.#table.focus();
      this.#filter(undefined);
    });
    onClick("close-detail", () => {
      this.#table.focus();
      void this.#select(undefined);
    });
    new ResizeObserver(() => this.redraw()).observe(element("waterfall", HTMLElement));
  }

  /** Runs a batch in place of the last. Rejects if it cannot start, or after its rows if its input is broken. */
  async run(run: Run, signal: AbortSignal): Promise<Ending> {
    this.clear();
    // On a narrow screen the results are below the form.
    element("results", HTMLElement).scrollIntoView({ block: "start" });
    return this.#follow(this.#worker.run(run), signal);
  }

  /** Forgets the last batch. The grouping and the chosen columns stay for the next. */
  clear(): void {
    this.#batchNumber++;
    void this.#worker.clear();
    Object.assign(this.#view, { filter: undefined, sort: undefined });
    this.#table.clear();
    showDetail(undefined);
    showProblem("results-problem");
    this.#drawOverview(undefined);
    setText("row-count", "");
  }

  /** The command's flags for what is chosen here. */
  choices(): Flag[] {
    return this.#view.groupBy === "" ? [] : [{ name: "group-by", value: this.#view.groupBy }];
  }

  /** Draws again what does not follow the style sheet by itself. */
  redraw(): void {
    this.#waterfall.draw(this.#overview?.waterfall);
  }

  /** Draws a run until it ends, and passes a cancel on to it. */
  async #follow(ending: Promise<Ending>, signal: AbortSignal): Promise<Ending> {
    const cancel = () => void this.#worker.cancel();
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    this.#isRunning = true;
    void this.#refresh();
    try {
      return await Promise.race([ending, this.#crash]);
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#isRunning = false;
      await Promise.race([this.#refresh(), this.#crash]);
    }
  }

  #filter(filter: Filter | undefined): void {
    this.#view.filter = filter;
    this.#table.toStart();
    void this.#refresh();
  }

  #sortBy(column: string): void {
    const sort = this.#view.sort ?? this.#overview?.sort;
    this.#view.sort = { column, isDescending: sort?.column === column && !sort.isDescending };
    this.#table.toStart();
    void this.#refresh();
  }

  #groupBy(code: string): void {
    this.#view.groupBy = code;
    if (this.#view.filter !== undefined && "group" in this.#view.filter) this.#view.filter = undefined;
    void this.#refresh();
  }

  async #select(target: Parameters<ResultsWorker["select"]>[0]): Promise<void> {
    const batchNumber = this.#batchNumber;
    const detail = await this.#worker.select(target);
    if (batchNumber !== this.#batchNumber) return;
    showDetail(detail);
    if (detail !== undefined) this.#table.reveal(detail.position);
    await this.#refresh();
  }

  async #save(what: "rows" | "groups", format: FileFormat): Promise<void> {
    const button = element(what === "rows" ? `save-${format}` : `save-groups-${format}`, HTMLElement);
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    showProblem("results-problem");
    try {
      const file = await this.#worker.file(what, format);
      download(file.name, file);
    } catch (thrown) {
      showProblem("results-problem", thrown);
    } finally {
      button.ariaBusy = null;
    }
  }

  /** Resolves once a frame that was made after this call is drawn. One request to the worker goes at a time. */
  #refresh(): Promise<void> {
    const drawn = new Promise<void>((resolve) => this.#waiting.push(resolve));
    if (!this.#isDrawing) void this.#drawUntilCurrent();
    return drawn;
  }

  async #drawUntilCurrent(): Promise<void> {
    clearTimeout(this.#timer);
    this.#isDrawing = true;
    element("results", HTMLElement).ariaBusy = "true";
    let cost = 0;
    for (let isBusy = false; isBusy || this.#waiting.length > 0; ) {
      const [waiting, began] = [this.#waiting.splice(0), performance.now()];
      isBusy = await this.#drawFrame();
      cost = performance.now() - began;
      for (const resolve of waiting) resolve();
    }
    element("results", HTMLElement).ariaBusy = null;
    this.#isDrawing = false;
    // The run keeps most of the worker's time, however many rows there are.
    if (this.#isRunning) this.#timer = setTimeout(() => void this.#refresh(), Math.max(FRAME_INTERVAL_MS, 3 * cost));
  }

  /** Resolves to whether the worker has more to sort or group. */
  async #drawFrame(): Promise<boolean> {
    const batchNumber = this.#batchNumber;
    const frame = await this.#worker.frame(this.#view, this.#table.viewport()).catch((thrown) => {
      showProblem("results-problem", thrown);
      return undefined;
    });
    if (frame === undefined || batchNumber !== this.#batchNumber) return false;
    this.#draw(frame);
    return frame.isBusy;
  }

  #draw(frame: Frame): void {
    if (frame.overview !== undefined) this.#drawOverview(frame.overview);
    if (this.#overview === undefined) return;
    this.#table.draw(frame, this.#overview, this.#isRunning);
    if (frame.selectedId === undefined) showDetail(undefined);
    const all = this.#overview.figures.counts.reduce((sum, [, rows]) => sum + rows, 0);
    const rows =
      this.#view.filter === undefined ? counted(all, "row") : `${count(frame.length)} of ${counted(all, "row")}`;
    setText("row-count", frame.isBusy && !this.#isRunning ? "Working…" : rows);
  }

  #drawOverview(overview: Overview | undefined): void {
    this.#overview = overview;
    this.#summary.draw(overview, this.#view.filter);
    this.#groups.draw(overview);
    this.#columnMenu.draw(overview?.columns ?? []);
    element("show-all", HTMLElement).hidden = this.#view.filter === undefined;
    this.redraw();
  }
}
