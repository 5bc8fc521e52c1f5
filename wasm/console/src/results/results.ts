import type { JobRow } from "../engine/allcall.js";

/** A page is no place for more, and an endless stream would otherwise fill the memory. */
export const MOST_ROWS = 200_000;

/** An outcome or a stream's message, placed in time. */
export interface Row {
  event: JobRow;
  /** The status name, or MESSAGE. */
  status: string;
  /** Milliseconds from the start of the run. A message starts as it ends. */
  start: number;
  end: number;
}

export type SortKey = keyof typeof ORDERS;

const ORDERS = {
  index: (a: Row, b: Row) => a.event.index - b.event.index || a.end - b.end,
  address: (a: Row, b: Row) => compare(a.event.address, b.event.address),
  status: (a: Row, b: Row) => compare(a.status, b.status),
  time: (a: Row, b: Row) => a.end - a.start - (b.end - b.start),
};

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** The rows of one run, and which of them are shown in what order. */
export class Results {
  readonly rows: Row[] = [];
  readonly counts = new Map<string, number>();
  /** How many calls the run has, and how many of them have ended. */
  readonly total: number;
  ended = 0;
  filter: string | undefined;
  sort: { key: SortKey; descending: boolean } = { key: "index", descending: false };
  selected: Row | undefined;

  readonly #csvHeader: string;
  readonly #began = performance.now();
  #finished: number | undefined;
  #shown: Row[] = [];
  #isSorted = true;
  #latencies: number[] = [];

  constructor(total: number, csvHeader: string) {
    this.#csvHeader = csvHeader;
    this.total = total;
  }

  get elapsed(): number {
    return (this.#finished ?? performance.now()) - this.#began;
  }

  get isRunning(): boolean {
    return this.#finished === undefined;
  }

  add(event: JobRow): void {
    const end = this.elapsed;
    const ending = "status" in event ? event : undefined;
    const row = { event, status: ending?.status ?? "MESSAGE", start: Math.max(0, end - (ending?.elapsedMs ?? 0)), end };
    this.rows.push(row);
    this.counts.set(row.status, (this.counts.get(row.status) ?? 0) + 1);
    if (ending) this.ended++;
    if (ending?.ok) this.#latencies.push(ending.elapsedMs);
    if (this.#shows(row)) this.#shown.push(row);
    this.#isSorted = false;
  }

  finish(): void {
    this.#finished = performance.now();
  }

  /** Sorting again is cheap, since all but the newest rows are in order. */
  shown(): readonly Row[] {
    const { key, descending } = this.sort;
    if (!this.#isSorted) this.#shown.sort((a, b) => (descending ? -1 : 1) * (ORDERS[key](a, b) || ORDERS.index(a, b)));
    this.#isSorted = true;
    return this.#shown;
  }

  toggleFilter(status: string): void {
    this.filter = this.filter === status ? undefined : status;
    this.#shown = this.rows.filter((row) => this.#shows(row));
    this.#isSorted = false;
  }

  sortBy(key: SortKey): void {
    this.sort = { key, descending: this.sort.key === key && !this.sort.descending };
    this.#isSorted = false;
  }

  /** Nearest-rank percentiles of the successful calls' times. */
  percentiles(...shares: number[]): (number | undefined)[] {
    const sorted = this.#latencies.sort((a, b) => a - b);
    return shares.map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
  }

  /** Every row in input order, as the command writes it. */
  file(format: "jsonl" | "csv"): Blob {
    const lines = this.rows.toSorted(ORDERS.index).map((row) => row.event[format] ?? "");
    // The mark tells a spreadsheet that this is UTF-8.
    if (format === "csv") return new Blob(["\uFEFF", this.#csvHeader, ...lines], { type: "text/csv" });
    return new Blob(lines, { type: "application/jsonl" });
  }

  #shows(row: Row): boolean {
    return this.filter === undefined || row.status === this.filter;
  }
}
