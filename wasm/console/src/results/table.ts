import { element } from "../dom.js";
import { duration } from "../format.js";
import type { Results, Row, SortKey } from "./results.js";

const ROW_HEIGHT = 30;
/** Rows drawn beyond each edge, so that scrolling shows no gap before the next frame. */
const MARGIN = 8;
/** No cell is wide enough for more. */
const LONGEST_CELL = 300;

export interface TableActions {
  select(row: Row): void;
  sortBy(key: SortKey): void;
  scrolled(): void;
}

/** The table of rows. Only those in view exist in the page, so its cost does not grow with the run. */
export class Table {
  readonly #scroller = element("table", HTMLElement);
  readonly #table = this.#scroller.firstElementChild as HTMLTableElement;
  readonly #body = this.#table.tBodies[0] as HTMLTableSectionElement;
  readonly #drawn = new WeakMap<Element, Row>();
  readonly #actions: TableActions;
  #rows: readonly Row[] = [];
  #selected: Row | undefined;

  constructor(actions: TableActions) {
    this.#actions = actions;
    this.#scroller.addEventListener("scroll", actions.scrolled, { passive: true });
    this.#table.addEventListener("keydown", (event) => this.#move(event));
    this.#body.addEventListener("pointerdown", (event) => {
      const row = this.#drawn.get((event.target as Element).closest("tr") ?? this.#body);
      if (row !== undefined) actions.select(row);
    });
    for (const button of this.#sortButtons()) {
      button.addEventListener("click", () => actions.sortBy(button.dataset.sort as SortKey));
    }
  }

  focus(): void {
    this.#table.focus({ preventScroll: true });
  }

  /** Scrolls no further than it takes to show a row. */
  reveal(row: Row): void {
    const top = this.#rows.indexOf(row) * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.#scroller.clientHeight;
    this.#scroller.scrollTop = Math.max(least, Math.min(this.#scroller.scrollTop, top));
  }

  draw(results: Results): void {
    const rows = results.shown();
    this.#rows = rows;
    this.#selected = results.selected;
    this.#body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.#table.ariaRowCount = String(rows.length + 1);
    element("empty", HTMLElement).hidden = rows.length > 0;

    const span = this.#pageSize() + 2 * MARGIN;
    const scrolledPast = Math.floor(this.#scroller.scrollTop / ROW_HEIGHT);
    const first = Math.max(0, Math.min(scrolledPast - MARGIN, rows.length - span));
    const visible = rows.slice(first, first + span);
    this.#body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    while (this.#body.rows.length > visible.length) this.#body.deleteRow(-1);
    this.#table.removeAttribute("aria-activedescendant");
    for (const [at, row] of visible.entries())
      this.#fill(this.#body.rows[at] ?? this.#body.insertRow(), row, first + at);

    const direction = results.sort.descending ? "descending" : "ascending";
    for (const button of this.#sortButtons()) {
      (button.parentElement as HTMLElement).ariaSort = button.dataset.sort === results.sort.key ? direction : null;
    }
  }

  #fill(line: HTMLTableRowElement, row: Row, position: number): void {
    line.id = `row-${position}`;
    line.ariaRowIndex = String(position + 2);
    line.ariaSelected = String(row === this.#selected);
    if (row === this.#selected) this.#table.setAttribute("aria-activedescendant", line.id);
    if (this.#drawn.get(line) === row) return;
    this.#drawn.set(line, row);
    line.dataset.status = row.status;
    for (const [at, text] of cellsOf(row).entries()) {
      (line.cells[at] ?? line.insertCell()).textContent = text.slice(0, LONGEST_CELL);
    }
  }

  #move(event: KeyboardEvent): void {
    const page = this.#pageSize() - 1;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = steps[event.key as keyof typeof steps] as number | undefined;
    if (step === undefined) return;
    event.preventDefault();
    const from = this.#selected === undefined ? -1 : this.#rows.indexOf(this.#selected);
    const row = this.#rows[Math.max(0, Math.min(this.#rows.length - 1, from + step))];
    if (row === undefined) return;
    this.#selected = row;
    this.reveal(row);
    this.#actions.select(row);
  }

  #pageSize(): number {
    return Math.ceil(this.#scroller.clientHeight / ROW_HEIGHT);
  }

  #sortButtons(): NodeListOf<HTMLButtonElement> {
    return this.#table.querySelectorAll("button");
  }
}

function cellsOf({ event, status }: Row): string[] {
  const text =
    "message" in event && event.response === undefined ? event.message : (JSON.stringify(event.response) ?? "");
  if (!("status" in event)) return [String(event.index), event.address, `${status} ${event.seq}`, "", text];
  return [String(event.index), event.address, status, duration(event.elapsedMs), text];
}
