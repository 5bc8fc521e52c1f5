import type { Json } from "../../../../ts/full/json.js";
import type { Sort } from "../frame.js";
import { cellText } from "./columns.js";
import type { Row, Rows } from "./rows.js";
import { visitSome } from "./slices.js";

/** ProtoJSON writes 64-bit integers and durations as strings, and every cell of a CSV is one. */
const NUMBER = /^([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)s?$/i;
const TIMESTAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?Z$/;
/** It puts `node9` before `node10`. */
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

type Key = number | bigint | string | undefined;

function keyOf(value: Json | undefined): Key {
  if (typeof value === "number") return value;
  const text = cellText(value);
  if (/^-?\d{16,}$/.test(text)) return BigInt(text);
  const number = NUMBER.exec(text);
  if (number !== null) return Number(number[1]);
  // A timestamp has 0, 3, 6 or 9 decimals, which only compare once they are equally many.
  const time = TIMESTAMP.exec(text);
  return time === null ? text || undefined : `${time[1]}.${(time[2] ?? "").padEnd(9, "0")}`;
}

/** Numbers come before texts. */
function compare(a: NonNullable<Key>, b: NonNullable<Key>): number {
  if (a === b) return 0;
  if (typeof a === "string") return typeof b === "string" ? TEXT_ORDER.compare(a, b) : 1;
  return typeof b === "string" ? -1 : Number(a > b) - Number(a < b);
}

/** A batch's rows, sorted by one column. Empty cells come last, and equal ones in the order of the input. */
export class Order {
  readonly sort: Sort;
  /** Whether it has the rows that there were when it was made, and whether it has all. */
  isReady = false;
  isCurrent = false;
  /** A new array after each change. */
  sorted: readonly Row[] = [];

  readonly #rows: Rows;
  readonly #valueOf: (row: Row) => Json | undefined;
  #entries: { row: Row; key: Key }[] = [];
  readonly #goalId: number;
  #lastId = 0;
  #version = -1;

  constructor(rows: Rows, sort: Sort, read: (row: Row) => Json | undefined) {
    this.#rows = rows;
    this.#goalId = rows.all.at(-1)?.id ?? 0;
    this.sort = sort;
    this.#valueOf = read;
  }

  /** Takes in new rows for one slice of time. Sorting again is cheap, since all but those are in order. */
  advance(): void {
    if (this.isCurrent && this.#version === this.#rows.version) return;
    this.isCurrent = visitSome(this.#rows.after(this.#lastId), (row) => {
      this.#entries.push({ row, key: keyOf(this.#valueOf(row)) });
      this.#lastId = row.id;
    });
    this.#version = this.#rows.version;
    this.isReady ||= this.isCurrent || this.#lastId >= this.#goalId;
    if (!this.isReady) return;
    const sign = this.sort.isDescending ? -1 : 1;
    const byKey = (a: Key, b: Key) =>
      a === undefined || b === undefined ? Number(a === undefined) - Number(b === undefined) : sign * compare(a, b);
    this.#entries = this.#entries.filter(({ row }) => !row.isRemoved);
    this.#entries.sort((a, b) => byKey(a.key, b.key) || a.row.index - b.row.index || a.row.id - b.row.id);
    this.sorted = this.#entries.map(({ row }) => row);
  }
}
