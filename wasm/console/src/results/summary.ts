import { create, element, onClick, setText } from "../dom.js";
import { count, duration } from "../format.js";
import type { Failures, Figures, Filter, Overview } from "./frame.js";

const FAILURES: [Failures, string][] = [
  ["all", "All failures"],
  ["sent", "May have run"],
  ["unsent", "Not sent"],
];

/** The figures of a batch, its progress, its notes, and the counts that filter its rows. */
export class Summary {
  readonly #counts = element("counts", HTMLElement);
  readonly #progress = element("progress", HTMLElement);
  /** Kept between frames, so that a button keeps the focus and can be clicked during a run. */
  readonly #parts = new Map<string, { button: HTMLButtonElement; segment: HTMLElement }>();
  readonly #filter: (filter: Filter | undefined) => void;
  #notes = "";

  constructor(filter: (filter: Filter | undefined) => void) {
    this.#filter = filter;
    for (const [failures] of FAILURES) {
      const id = `failures-${failures}`;
      onClick(id, () => this.#toggle(element(id, HTMLElement), { failures }));
    }
  }

  draw(overview: Overview | undefined, filter: Filter | undefined): void {
    drawFigures(overview?.figures);
    this.#drawCounts(overview?.figures, filter !== undefined && "status" in filter ? filter.status : undefined);
    drawFailures(overview, filter !== undefined && "failures" in filter ? filter.failures : undefined);
    this.#drawNotes(overview?.notes ?? []);
    const hasRows = overview !== undefined && overview.figures.counts.length > 0;
    for (const id of ["save-jsonl", "save-csv"]) element(id, HTMLButtonElement).disabled = !hasRows;
    element("partial", HTMLElement).hidden = !(hasRows && overview.isPartial);
  }

  #drawCounts(figures: Figures | undefined, chosen: string | undefined): void {
    const counts = new Map(figures?.counts);
    for (const [status, { button, segment }] of this.#parts) {
      if (counts.has(status)) continue;
      button.remove();
      segment.remove();
      this.#parts.delete(status);
    }
    for (const [status, rows] of counts) {
      const { button, segment } = this.#parts.get(status) ?? this.#add(status);
      button.textContent = `${status} ${count(rows)}`;
      button.ariaPressed = String(status === chosen);
      segment.style.width = status === "MESSAGE" ? "0" : `${(100 * rows) / (figures?.calls ?? 1)}%`;
    }
  }

  #add(status: string) {
    const parts = { button: create("button", { type: "button" }), segment: create("span") };
    parts.button.dataset.status = status;
    parts.segment.dataset.status = status;
    parts.button.addEventListener("click", () => this.#toggle(parts.button, { status }));
    const place = status === "OK" ? "prepend" : "append";
    this.#counts[place](parts.button);
    this.#progress[place](parts.segment);
    this.#parts.set(status, parts);
    return parts;
  }

  #toggle(button: HTMLElement, filter: Filter): void {
    this.#filter(button.ariaPressed === "true" ? undefined : filter);
  }

  /** The same notes are not drawn twice, since a screen reader would repeat them. */
  #drawNotes(notes: Overview["notes"]): void {
    if (JSON.stringify(notes) === this.#notes) return;
    this.#notes = JSON.stringify(notes);
    const items = notes.map(({ message, isWarning }) =>
      create("li", { textContent: message, className: isWarning ? "warning" : "" }),
    );
    element("run-notes", HTMLElement).replaceChildren(...items);
  }
}

function drawFigures(figures: Figures | undefined): void {
  const show = (id: string, value: number | undefined, text: (value: number) => string) =>
    setText(`figure-${id}`, value === undefined ? "–" : text(value));
  const ended = figures?.ended ?? 0;
  show("calls", figures?.calls, (calls) => (ended === calls ? count(calls) : `${count(ended)} / ${count(calls)}`));
  show("time", figures?.elapsedMs, duration);
  show("rate", figures?.sentPerSecond, (rate) => (rate > 0 && rate < 10 ? rate.toPrecision(2) : count(rate)));
  show("p50", figures?.medianMs, duration);
  show("p99", figures?.p99Ms, duration);
}

function drawFailures(overview: Overview | undefined, chosen: Failures | undefined): void {
  const { failures, calls = 0, ended = 0 } = overview?.figures ?? {};
  const canRunAgain = overview?.canRunAgain ?? false;
  element("failures", HTMLElement).hidden = !failures?.all && !canRunAgain;
  if (failures === undefined) return;
  for (const [which, label] of FAILURES) {
    const button = element(`failures-${which}`, HTMLElement);
    button.textContent = `${label} ${count(failures[which])}`;
    button.ariaPressed = String(which === chosen);
    button.hidden = failures[which] === 0;
  }
  element("run-failures", HTMLButtonElement).disabled = !canRunAgain;
  const hasBothKinds = failures.sent > 0 && failures.unsent + calls - ended > 0;
  element("run-unsent", HTMLElement).hidden = !(canRunAgain && hasBothKinds);
}
