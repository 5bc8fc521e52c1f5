import { create, element, onClick, setText } from "../dom.js";
import type { Column, Frame, Overview, TableRow, Viewport } from "./frame.js";

const ROW_HEIGHT = 30;
/** Rows drawn beyond each edge, so that scrolling shows no gap before the next frame. */
const MARGIN = 12;
/** In characters: a column is never narrower than its text up to this, and gets more where there is room. */
const READABLE_WIDTH = { call: 34, input: 10, response: 12 };
/** The least room for a failure's message, in characters. */
const MESSAGE_WIDTH = 24;
/** A text of up to this many characters, as a 64-bit integer is, is never cut. */
const NEVER_CUT = 20;
const WIDEST = 120;
const PADDING = 2.2;

export interface TableActions {
  select(target: { id: number } | { steps: number }): void;
  sortBy(column: string): void;
  /** Other rows have come into view. */
  moved(): void;
}

/** The table of rows. Only those in view exist in the page, so its cost does not grow with the run. */
export class Table {
  readonly #scroller = element("table", HTMLElement);
  readonly #table = this.#scroller.firstElementChild as HTMLTableElement;
  readonly #head = this.#table.rows[0] as HTMLTableRowElement;
  readonly #body = this.#table.tBodies[0] as HTMLTableSectionElement;
  readonly #actions: TableActions;
  #columns: Column[] = [];
  /** The longest text that each column has had, so that widths do not jump while scrolling. */
  readonly #lengths = new Map<string, number>();
  #hasMessages = false;
  /** Whether a tail stays at its newest row, and where that last scrolled it to. */
  #follows = true;
  #followedTop = 0;
  #isTail = false;

  constructor(actions: TableActions) {
    this.#actions = actions;
    this.#scroller.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    new ResizeObserver(actions.moved).observe(this.#scroller);
    this.#table.addEventListener("keydown", (event) => this.#move(event));
    // The rows under the pointer change during a run, so a click is for the row that was pressed.
    let pressed: string | undefined;
    const idAt = (event: Event) => (event.target as Element).closest("tr")?.dataset.id;
    this.#body.addEventListener("pointerdown", (event) => {
      pressed = idAt(event);
    });
    this.#body.addEventListener("click", (event) => {
      const id = pressed ?? idAt(event);
      pressed = undefined;
      if (id !== undefined) actions.select({ id: Number(id) });
    });
    onClick("follow", () => {
      this.#follows = true;
      this.#followedTop = this.#scroller.scrollTop;
      this.focus();
      actions.moved();
    });
  }

  clear(): void {
    this.#lengths.clear();
    this.#hasMessages = false;
    this.#setColumns([]);
    this.#body.style.height = "0";
    this.#body.style.paddingTop = "0";
    this.#table.style.width = "";
    this.#table.ariaRowCount = "1";
    this.#table.removeAttribute("aria-activedescendant");
    this.#showEmpty("Each call gets a row here as it finishes.");
    element("follow", HTMLElement).hidden = true;
    this.toStart();
  }

  focus(): void {
    this.#table.focus({ preventScroll: true });
  }

  /** Goes to the first row or, for a tail, to the newest. */
  toStart(): void {
    this.#follows = true;
    this.#followedTop = 0;
    this.#scroller.scrollTop = 0;
  }

  /** Scrolls no further than it takes to show a row, and stays there. */
  reveal(position: number): void {
    const top = position * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.#scroller.clientHeight;
    this.#scroller.scrollTop = Math.max(least, Math.min(this.#scroller.scrollTop, top));
    this.#follows = false;
    this.#followedTop = this.#scroller.scrollTop;
  }

  viewport(): Viewport {
    const first = Math.floor(this.#scroller.scrollTop / ROW_HEIGHT) - MARGIN;
    return { first, count: this.#pageSize() + 2 * MARGIN, follows: this.#follows };
  }

  draw(
    { first, length, rows, selectedId }: Frame,
    { columns, sort, isTail, figures }: Overview,
    isRunning: boolean,
  ): void {
    this.#isTail = isTail;
    this.#noticeScrolling();
    const shown = columns.filter(({ isShown }) => isShown);
    if (JSON.stringify(shown) !== JSON.stringify(this.#columns)) this.#setColumns(shown);
    for (const cell of this.#head.cells) {
      cell.ariaSort = cell.dataset.column !== sort.column ? null : sort.isDescending ? "descending" : "ascending";
    }
    this.#body.style.height = `${length * ROW_HEIGHT}px`;
    this.#body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#table.ariaRowCount = String(length + 1);
    const why =
      figures.counts.length > 0
        ? "No row passes the filter."
        : isRunning
          ? "Waiting for replies…"
          : "No call was made.";
    this.#showEmpty(length === 0 ? why : "");

    while (this.#body.rows.length > rows.length) this.#body.deleteRow(-1);
    this.#table.removeAttribute("aria-activedescendant");
    for (const [at, row] of rows.entries()) {
      const line = this.#body.rows[at] ?? this.#addLine();
      Object.assign(line, { id: `row-${row.id}`, ariaRowIndex: first + at + 2, ariaSelected: row.id === selectedId });
      if (row.id === selectedId) this.#table.setAttribute("aria-activedescendant", line.id);
      this.#fill(line, row);
    }
    this.#setWidths();
    if (isTail && this.#follows) {
      this.#scroller.scrollTop = this.#scroller.scrollHeight;
      this.#followedTop = this.#scroller.scrollTop;
    }
    element("follow", HTMLElement).hidden = !isTail || this.#follows || !isRunning;
  }

  #setColumns(columns: Column[]): void {
    this.#columns = columns;
    this.#body.replaceChildren();
    const cells = columns.map(({ id, label }) => {
      const button = create("button", { type: "button", textContent: label, title: id });
      button.addEventListener("click", () => this.#actions.sortBy(id));
      const cell = create("th", {}, button);
      cell.dataset.column = id;
      return cell;
    });
    this.#head.replaceChildren(...cells);
  }

  #addLine(): HTMLTableRowElement {
    const line = this.#body.insertRow();
    for (const { id, part } of this.#columns) Object.assign(line.insertCell().dataset, { column: id, part });
    return line;
  }

  /** A failure without a response has its message across the response's columns. */
  #fill(line: HTMLTableRowElement, { id, status, cells, failure }: TableRow): void {
    Object.assign(line.dataset, { id, status });
    const parts = this.#columns.map(({ part }) => part);
    const [start, end] = [parts.indexOf("response"), parts.lastIndexOf("response")];
    this.#hasMessages ||= failure !== undefined;
    for (const [at, column] of this.#columns.entries()) {
      const cell = line.cells[at] as HTMLTableCellElement;
      const isMessage = failure !== undefined && at === start;
      const text = isMessage ? failure : (cells[at] ?? "");
      if (cell.textContent !== text) Object.assign(cell, { textContent: text, title: text.length > 12 ? text : "" });
      cell.hidden = failure !== undefined && at > start && at <= end;
      cell.dataset.column = isMessage ? "message" : column.id;
      cell.style.gridColumn = isMessage ? `span ${end - start + 1}` : "";
      const length = cells[at]?.length ?? 0;
      if (length > (this.#lengths.get(column.id) ?? 0)) this.#lengths.set(column.id, length);
    }
  }

  #setWidths(): void {
    const responses = this.#columns.filter(({ part }) => part === "response").length;
    const tracks = this.#columns.map(({ id, label, part }) => {
      // A status has room for its dot, and a label for the arrow of the sort.
      const length = (this.#lengths.get(id) ?? 0) + (id === "status" ? 2 : 0);
      const most = id === "message" ? MESSAGE_WIDTH : READABLE_WIDTH[part];
      const readable = length <= NEVER_CUT ? length : Math.min(length, most);
      const forMessage = part === "response" && this.#hasMessages ? MESSAGE_WIDTH / responses - PADDING : 0;
      const least = Math.max(readable, forMessage, label.length + 1) + PADDING;
      return {
        least,
        share: part === "call" && id !== "message" ? 0 : Math.max(least, Math.min(length + PADDING, WIDEST)),
      };
    });
    const sizes = tracks.map(({ least, share }) => (share === 0 ? `${least}ch` : `minmax(${least}ch, ${share}fr)`));
    this.#table.style.setProperty("--columns", sizes.join(" "));
    this.#table.style.width = `max(100%, ${tracks.reduce((sum, { least }) => sum + least, 0)}ch)`;
  }

  #showEmpty(text: string): void {
    element("empty", HTMLElement).hidden = text === "";
    setText("empty", text);
  }

  #scrolled(): void {
    this.#noticeScrolling();
    this.#actions.moved();
  }

  /** Scrolling up leaves the newest row of a tail, and scrolling down to the end follows it again. */
  #noticeScrolling(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (!this.#isTail || Math.abs(scrollTop - this.#followedTop) < 1) return;
    this.#follows = scrollHeight - clientHeight - scrollTop < 2;
    this.#followedTop = scrollTop;
  }

  #move(event: KeyboardEvent): void {
    const page = this.#pageSize() - 1;
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const steps = moves[event.key as keyof typeof moves] as number | undefined;
    if (steps === undefined) return;
    event.preventDefault();
    this.#actions.select({ steps });
  }

  #pageSize(): number {
    return Math.ceil(this.#scroller.clientHeight / ROW_HEIGHT);
  }
}
