import type { ResultStore } from "../../engine/result-store.js";
import { MOST_MEBIBYTES, MOST_MESSAGES } from "./limits.js";

const MOST_BYTES = MOST_MEBIBYTES << 20;
/** Messages are dropped down to this share of a limit, since each drop makes the grouping start over. */
const KEPT_SHARE = 0.9;

/** An outcome or a stream's message. Its texts are in the store, under its id. */
export interface Row {
  /** Ids rise in the order of arrival. */
  readonly id: number;
  readonly index: number;
  readonly line: number | undefined;
  readonly address: string;
  /** Only a message has it. */
  readonly seq: number | undefined;
  /** The status name, or MESSAGE. */
  readonly status: string;
  /** Whether this run may have reached a server with it, and whether any run may have. */
  readonly wasSent: boolean;
  mayHaveRun: boolean;
  /** Milliseconds on the waterfall. A message starts as it ends. */
  readonly start: number;
  readonly end: number;
  /** When it ended, in milliseconds since 1970. */
  readonly time: number;
  readonly bytes: number;
  isRemoved: boolean;
}

export function isFailure(row: Row): boolean {
  return row.seq === undefined && row.status !== "OK";
}

/** The rows that a job holds: for each call those of its latest run, within the limits on memory. */
export class Rows {
  /** The outcome of each call that has one, by its index. */
  readonly outcomes: (Row | undefined)[] = [];
  /** It rises with every change. */
  version = 0;
  droppedMessages = 0;

  readonly #store: ResultStore;
  #all: Row[] = [];
  #removals = 0;
  #bytes = 0;
  #messages = 0;
  /** By index, the id of the first row of a call's latest run. Its earlier rows are to be removed. */
  readonly #firstIds: number[] = [];
  #lastIdBeforeRun = 0;
  #hasReplacedRows = false;

  constructor(store: ResultStore) {
    this.#store = store;
  }

  /** In the order of arrival. */
  get all(): readonly Row[] {
    this.#removeReplaced();
    return this.#all;
  }

  /** How often rows have been removed. */
  get removals(): number {
    this.#removeReplaced();
    return this.#removals;
  }

  get isFull(): boolean {
    return this.#bytes > MOST_BYTES;
  }

  /** The rows that came after the one with this id. */
  after(id: number): readonly Row[] {
    const all = this.all;
    return all.slice(all.findLastIndex((row) => row.id <= id) + 1);
  }

  /** From now on, a call's first row replaces the rows that it has. */
  beginRun(): void {
    this.#lastIdBeforeRun = this.#all.at(-1)?.id ?? 0;
  }

  add(row: Row): void {
    const earlier = this.outcomes[row.index];
    // A run that was cancelled before it got to a call has nothing new to say of it.
    if (!row.wasSent && row.status === "CANCELLED" && (earlier !== undefined || this.isFull)) {
      this.#store.remove(row.id);
      return;
    }
    if ((this.#firstIds[row.index] ?? 0) <= this.#lastIdBeforeRun) {
      this.#firstIds[row.index] = row.id;
      this.#hasReplacedRows ||= earlier !== undefined;
    }
    if (earlier?.mayHaveRun && !row.mayHaveRun) {
      row.mayHaveRun = true;
      this.#store.markSent(row.id);
    }
    this.outcomes[row.index] = row.seq === undefined ? row : undefined;
    this.#all.push(row);
    this.#bytes += row.bytes;
    this.#messages += Number(row.seq !== undefined);
    this.version++;
  }

  /** If the rows are past a limit, removes those that were replaced, and then the oldest messages. */
  trim(): void {
    const isOver = (share: number) => this.#bytes > MOST_BYTES * share || this.#messages > MOST_MESSAGES * share;
    if (isOver(1)) this.#removeReplaced();
    if (!isOver(1) || this.#messages === 0) return;
    const before = this.#messages;
    this.#remove((row) => row.seq !== undefined && isOver(KEPT_SHARE));
    this.droppedMessages += before - this.#messages;
  }

  #removeReplaced(): void {
    if (this.#hasReplacedRows) this.#remove((row) => row.id < (this.#firstIds[row.index] ?? 0));
    this.#hasReplacedRows = false;
  }

  #remove(isUnwanted: (row: Row) => boolean): void {
    for (const row of this.#all) {
      if (!isUnwanted(row)) continue;
      row.isRemoved = true;
      this.#store.remove(row.id);
      this.#bytes -= row.bytes;
      this.#messages -= Number(row.seq !== undefined);
    }
    this.#all = this.#all.filter((row) => !row.isRemoved);
    this.version++;
    this.#removals++;
  }
}
