// Jobs: from the rows of a file to result rows, by the same code as in the command.
import { checkedAddress } from "../addresses.js";
import type { Settings } from "../binding.js";
import { isRaw } from "../codec.js";
import { explained, type Hint, type Hinted } from "../hints.js";
import { COUNT, checked, FLAG, isRecord, oneOf, POLICIES, type Policies, type Rule, type Rules } from "../options.js";
import type { Running, Stop } from "../outcome.js";
import { onAbort } from "../signals.js";
import { invalid, type Status } from "../status.js";
import type { JobRun, RawRow, StartJob } from "./binding.js";
import { type Json, type Message, toJson } from "./json.js";
import { ADDRESSES, JSON_OPTIONS, type JsonOptions, TEXT } from "./options.js";
import { CELL_OPTIONS, type CellOptions, cellFields } from "./rows.js";
import { finish } from "./task.js";

/** A file of rows, and where they go. Give `requests` or `calls`. */
export interface JobInput {
  /** For the rows that have no address of their own. Several pair with the rows, unless `cross` or `spread` is set. */
  address?: string | readonly string[] | undefined;
  /** For the rows that have no method of their own. */
  method?: string | undefined;
  /** The request for the rows that have none of their own. */
  request?: object | undefined;
  /** The bytes or the text of a file in which each row is a request. */
  requests?: Uint8Array | string | undefined;
  /** Or of one in which each row has any of `address`, `method`, `request` and `metadata`. */
  calls?: Uint8Array | string | undefined;
  /** The file's name, for messages. Its extension gives the default `format`. */
  name?: string | undefined;
}

/** How a job reads its rows, runs its calls and writes its result rows. */
export interface JobOptions extends Policies, JsonOptions, CellOptions {
  /** `json` is JSON Lines, concatenated JSON or one array. Defaults to what the name says, or else `json`. */
  format?: "json" | "csv" | "tsv" | undefined;
  /** The encoding of bytes that have no byte-order mark, such as `windows-1252`. Defaults to UTF-8. */
  encoding?: string | undefined;
  /** Whether a table's blank rows, totals and rules are sent too. Defaults to false. */
  allRows?: boolean | undefined;
  /** Whether double quotes enclose a table's cells. If not, they are text. Defaults to true. */
  quotes?: boolean | undefined;
  /** Whether columns and members that name no field are passed over, rather than refused. Defaults to false. */
  ignoreUnknownColumns?: boolean | undefined;
  /** How many times the whole file is sent. Defaults to 1. */
  repeat?: number | undefined;
  /** Whether every row goes to every address. Defaults to false. */
  cross?: boolean | undefined;
  /** Whether result rows come in input order, rather than as calls finish. Defaults to true. */
  ordered?: boolean | undefined;
  /** Whether each result row has its `input`. Defaults to false. */
  copyInput?: boolean | undefined;
  /** Whether each result row also has a line of CSV. Defaults to false. It makes `defaultValues` default to true. */
  csv?: boolean | undefined;
  /** Whether a CSV cell that a spreadsheet would run as a formula gets a leading `'`. Defaults to true. */
  formulaGuard?: boolean | undefined;
  /** Your own words for hints in the rows and notes, where the names of these options would mean nothing. */
  remedies?: Readonly<Partial<Record<Hint, string>>> | undefined;
}

/** What every result row has. */
interface Written {
  /** The call's position among the job's calls, from 0. */
  index: number;
  address: string;
  /** The reply, unless the call failed or this is the end of a stream. */
  response?: Json;
  /** The input row, with `copyInput`. */
  input?: Json;
  /** The row as the command writes it in JSON Lines, with its line end. */
  jsonl: string;
  /** The same in CSV, with the `csv` option. */
  csv?: string;
}

/** One reply of a server stream. */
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

/** A remark about a job or its input, such as rows that were passed over. */
export interface Note extends Hinted {
  /** It may quote the input, so escape it as any other input. */
  message: string;
  /** Whether the results may not be what was meant. */
  isWarning: boolean;
}

/** A job that is ready. Its calls start when it is first read. If the input is broken, that throws after the last row. */
export interface Job extends Running<JobRow> {
  /** How many calls it makes. */
  readonly calls: number;
  /** Those about the input are all here before any call. */
  readonly notes: readonly Note[];
  /** With the `csv` option, the line that goes above the rows' `csv`. */
  readonly csvHeader: string;
  /** True once every row has been read and every call has succeeded, or the quorum was reached. */
  readonly ok: boolean;
}

const FILE: Rule = ["a Uint8Array or a string", isRaw];

const INPUT: Rules<JobInput> = {
  address: ADDRESSES,
  method: TEXT,
  request: ["a plain object", isRecord],
  requests: FILE,
  calls: FILE,
  name: TEXT,
};

export const JOB_OPTIONS: Rules<JobOptions> = {
  ...POLICIES,
  ...JSON_OPTIONS,
  ...CELL_OPTIONS,
  format: oneOf("json", "csv", "tsv"),
  encoding: TEXT,
  allRows: FLAG,
  quotes: FLAG,
  ignoreUnknownColumns: FLAG,
  repeat: [COUNT[0], (value: number) => COUNT[1](value as never) && Number.isFinite(value)],
  cross: FLAG,
  ordered: FLAG,
  copyInput: FLAG,
  csv: FLAG,
  formulaGuard: FLAG,
  remedies: ["an object of texts", isRecord],
};

/** A job's checked options over its client's. */
type JobSettings = Settings & Omit<JobOptions, keyof Settings>;

export async function jobOf(start: StartJob, given: JobInput, settings: JobSettings): Promise<Job> {
  const { address, method, request, requests, calls, name = "the input" } = checked(given, INPUT);
  const file = requests ?? calls;
  if (file === undefined || (requests !== undefined && calls !== undefined))
    throw invalid("a job needs either `requests` or `calls`");
  if (requests !== undefined && (address === undefined || method === undefined))
    throw invalid("a job of `requests` needs `address` and `method`");
  if (settings.cross && settings.spread) throw invalid("`cross` and `spread` cannot be used together");
  const fields = {
    ordered: true,
    defaultValues: settings.csv,
    ...settings,
    ...cellFields(settings),
    ...(typeof file === "string" ? { input: new TextEncoder().encode(file), encoding: undefined } : { input: file }),
    addresses: address === undefined ? undefined : [address].flat().map(checkedAddress),
    method,
    request: request && toJson(request),
    hasCalls: calls !== undefined,
    name,
  };
  const wording = {
    message: (problem: string, hint: Hint | "") => explained(problem, hint, settings.remedies).message,
  };
  return new RunningJob(await finish(start(fields, wording), settings.signals), settings);
}

class RunningJob implements Job {
  readonly calls: number;
  readonly csvHeader: string;
  readonly notes: Note[] = [];
  stopped: Stop | undefined;
  ok = false;

  readonly #settings: JobSettings;
  readonly #rows: AsyncGenerator<JobRow, void>;
  /** Unset once it has been freed. */
  #run: JobRun | undefined;

  constructor(run: JobRun, settings: JobSettings) {
    this.#run = run;
    this.#settings = settings;
    this.#rows = this.#read(run);
    this.calls = run.calls();
    this.csvHeader = run.csvHeader();
    this.#takeNotes(run);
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
    this.#free();
    return end;
  }

  async *#read(run: JobRun): AsyncGenerator<JobRow, void> {
    const stopListening = onAbort(this.#settings.signals, () => run.cancel());
    try {
      for (let more = true; more; ) {
        const { rows, stopped, ok } = await run.next().finally(() => this.#takeNotes(run));
        more = rows.length > 0;
        this.stopped = stopped;
        this.ok = ok && !more;
        for (const row of rows) yield rowOf(row);
      }
    } finally {
      stopListening();
      this.#free();
    }
  }

  #takeNotes(run: JobRun): void {
    for (const { problem, hint, isWarning } of run.takeNotes())
      this.notes.push({ ...explained(problem, hint, this.#settings.remedies), isWarning });
  }

  #free(): void {
    this.#run?.free();
    this.#run = undefined;
  }
}

function rowOf({ jsonl, csv, problem, hint }: RawRow): JobRow {
  const { elapsed_ms: elapsedMs, ...row } = JSON.parse(jsonl);
  const ending = "seq" in row ? {} : { ok: row.code === 0, elapsedMs, ...(hint && { hint, problem }) };
  return { ...row, ...ending, jsonl, ...(csv !== undefined && { csv }) };
}
