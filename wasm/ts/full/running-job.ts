// A job under way, and the result rows that it gives.
import { explained, type Hint, type Hinted } from "../hints.js";
import type { Running, Stop } from "../outcome.js";
import { type Signals, stopBy } from "../signals.js";
import { invalid, type Status, statusOf } from "../status.js";
import type { JobRun, Progress, RawGroup, RawRow } from "./binding.js";
import { exactlyParsed, type Json, type Message, mayHoldLargeInteger } from "./json.js";

/** What every result row has. */
interface Written {
  /** The call's position among the job's calls, from 0. */
  index: number;
  address: string;
  /** The reply, or what was selected of it. A failure has one only if a function refused its reply. */
  response?: Json;
  /** The columns of `keep`, or with `copyInput` the whole input row. A whole number past 2^53 is a string. */
  input?: Json;
  /** The row as the command writes it in JSON Lines, with its line end. */
  jsonl: string;
  /** The same in CSV, with the `csv` option. With `select` or `each`, the first row's starts with the header line. */
  csv?: string;
}

/** One reply of a server stream, one page, or one item of `each`. */
export interface JobMessage extends Written {
  seq: number;
}

/** How one call of a job ended. The fields mean what those of an `Outcome` do. */
export interface JobOutcome extends Written, Hinted {
  method: string;
  ok: boolean;
  code: number;
  status: Status;
  message: string;
  attempts: number;
  elapsedMs: number;
  /** Only a failure has it. */
  sent?: boolean;
  details?: Message[];
  headers?: Record<string, string>;
  trailers?: Record<string, string>;
}

/** A result row. Test `"seq" in row` to tell a stream's message from an outcome. */
export type JobRow = JobMessage | JobOutcome;

/** The rows that have the same response, or failed for the same cause. */
export interface Group extends Hinted {
  ok: boolean;
  code: number;
  status: Status;
  /** Why they failed, or empty. Where their messages differ in the address alone, it has `ADDRESS` there. */
  message: string;
  /** Their `response`, if they have one. */
  value?: Json;
  /** How many rows there are. */
  count: number;
  /** Their addresses, each once. */
  addresses: string[];
}

/** A remark about a job or its input, such as rows that were passed over. */
export interface Note extends Hinted {
  /** It may quote the input, so escape it as any other input. */
  message: string;
  /** Whether the results may not be what was meant. */
  isWarning: boolean;
}

/** A job that is ready. Its calls start when it is first read. If the input is broken, that throws after the last row. */
export interface Job extends Running<JobRow> {
  /** How many calls it makes. With batches, how many rows it sends. */
  readonly calls: number;
  /** How many more it would make without `exclude`. */
  readonly excluded: number;
  /** Those about the input are all here before any call. */
  readonly notes: readonly Note[];
  /** With the `csv` option, what goes above the rows' `csv`. It is empty if the first row brings the header. */
  readonly csvHeader: string;
  /** True once every row has been read and every call has succeeded, or the quorum was reached. */
  readonly ok: boolean;
  /**
   * In place of reading the rows: makes every call, and gives a group for each distinct `response` and each cause of
   * failure, the largest first. To group by a part of the replies, `select` it.
   */
  groups(): Promise<Group[]>;
}

interface RunSettings extends Signals {
  remedies?: Readonly<Partial<Record<Hint, string>>> | undefined;
}

export class RunningJob implements Job {
  readonly calls: number;
  readonly excluded: number;
  readonly csvHeader: string;
  readonly notes: Note[] = [];
  stopped: Stop | undefined;
  ok = false;

  readonly #settings: RunSettings;
  readonly #rows = this.#read();
  /** Unset once it has been freed. */
  #run: JobRun | undefined;
  #hasBegun = false;

  constructor(run: JobRun, settings: RunSettings) {
    this.#run = run;
    this.#settings = settings;
    ({ calls: this.calls, excluded: this.excluded, csvHeader: this.csvHeader } = run.outline());
    this.#takeNotes();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<JobRow>> {
    return this.#rows.next();
  }

  async return(): Promise<IteratorResult<JobRow>> {
    // A generator holds its `return` back behind a `next` that is waiting, and the cancel ends that wait.
    this.#run?.cancel();
    const end = await this.#rows.return();
    if (!this.#hasBegun) this.#free();
    return end;
  }

  async groups(): Promise<Group[]> {
    const run = this.#begin();
    const stopListening = stopBy(this.#settings, run);
    try {
      const { items, ok } = await this.#follow(run.groups());
      this.ok = ok;
      return items.map((group) => groupOf(group, this.#settings));
    } finally {
      stopListening();
      this.#free();
    }
  }

  async *#read(): AsyncGenerator<JobRow, void> {
    const run = this.#begin();
    const stopListening = stopBy(this.#settings, run);
    try {
      for (let more = true; more; ) {
        const { items, ok } = await this.#follow(run.next());
        more = items.length > 0;
        this.ok = ok && !more;
        for (const row of items) yield rowOf(row);
      }
    } finally {
      stopListening();
      this.#free();
    }
  }

  #begin(): JobRun {
    if (this.#hasBegun || this.#run === undefined) throw invalid("a job is read once, by its rows or by `groups`");
    this.#hasBegun = true;
    return this.#run;
  }

  async #follow<Item>(reading: Promise<Progress<Item>>): Promise<Progress<Item>> {
    const progress = await reading.finally(() => this.#takeNotes());
    this.stopped = progress.stopped;
    return progress;
  }

  #takeNotes(): void {
    for (const { problem, hint, isWarning } of this.#run?.takeNotes() ?? [])
      this.notes.push({ ...explained(problem, hint, this.#settings.remedies), isWarning });
  }

  #free(): void {
    this.#run?.free();
    this.#run = undefined;
  }
}

function rowOf({ jsonl, csv, problem, hint }: RawRow): JobRow {
  const { elapsed_ms: elapsedMs, ...row } = JSON.parse(jsonl);
  if ("input" in row && mayHoldLargeInteger(jsonl)) row.input = (exactlyParsed(jsonl) as Message).input;
  const ending = "seq" in row ? {} : { ok: row.code === 0, elapsedMs, ...(hint && { hint, problem }) };
  return { ...row, ...ending, jsonl, ...(csv !== undefined && { csv }) };
}

function groupOf({ code, value, problem, hint, count, addresses }: RawGroup, { remedies }: RunSettings): Group {
  return {
    ok: code === 0,
    code,
    status: statusOf(code),
    ...explained(problem, hint, remedies),
    ...(value !== undefined && { value: JSON.parse(value) }),
    count,
    addresses,
  };
}
