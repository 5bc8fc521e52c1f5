// What the page asks of the worker that holds a batch's results, and what it gets back.

export type FileFormat = "jsonl" | "csv";

/** Which failures: all, those that may have run, or those that surely did not. */
export type Failures = "all" | "sent" | "unsent";

export type Filter = { status: string } | { failures: Failures } | { group: Group };

export interface Sort {
  column: string;
  isDescending: boolean;
}

/** What the user has chosen to see. */
export interface View {
  filter: Filter | undefined;
  /** Without one, streams are in the order of arrival, and other calls in that of the input. */
  sort: Sort | undefined;
  /** The columns that were ticked or unticked, by their ids. The others follow their defaults. */
  columns: Record<string, boolean>;
  /** A jq expression, or empty. */
  groupBy: string;
}

/** The part of the table that is in view. */
export interface Viewport {
  first: number;
  count: number;
  /** Whether to give the last rows, if they are the newest messages of streams. */
  follows: boolean;
}

export interface Frame {
  /** The position of the first of `rows`, and how many rows the table has. */
  first: number;
  length: number;
  rows: TableRow[];
  selectedId: number | undefined;
  /** Whether rows are still being sorted or grouped. Each frame does some of that work. */
  isBusy: boolean;
  /** Absent if it is the same as in the last frame. */
  overview: Overview | undefined;
}

export interface TableRow {
  id: number;
  status: string;
  /** One for each column that is shown. */
  cells: string[];
  /** Why the call failed, if it has no response to show in the response's columns. */
  failure: string | undefined;
}

export interface Column {
  /** A field's is as in the CSV, such as `response.header.revision`. */
  id: string;
  label: string;
  part: "call" | "input" | "response";
  isShown: boolean;
}

export interface Overview {
  figures: Figures;
  columns: Column[];
  sort: Sort;
  /** Whether the last rows are the newest messages of streams. */
  isTail: boolean;
  waterfall: Bars;
  grouping: Grouping | undefined;
  notes: { message: string; isWarning: boolean }[];
  /** Whether a download would lack some of the job's results. */
  isPartial: boolean;
  canRunAgain: boolean;
}

export interface Figures {
  /** The job's calls, and those of them that have ended. */
  calls: number;
  ended: number;
  /** The rows of each status, with MESSAGE for the messages of streams. */
  counts: [status: string, rows: number][];
  failures: Record<Failures, number>;
  /** These two cover every run of the job. */
  elapsedMs: number;
  sentPerSecond: number;
  /** Of the calls that succeeded. */
  medianMs: number | undefined;
  p99Ms: number | undefined;
}

/** The calls that were sent, from the top in input order. Where there are many, a lane and a bar hold several. */
export interface Bars {
  calls: number;
  lanes: number;
  spanMs: number;
  bars: Bar[];
}

export interface Bar {
  /** That of its longest row. */
  id: number;
  status: string;
  lane: number;
  start: number;
  end: number;
}

export interface Grouping {
  /** The largest first. */
  groups: Group[];
  /** The number of the group that filters the table. */
  chosen: number | undefined;
  /** Whether the counts are not yet those of the rows. */
  isBehind: boolean;
  /** What is wrong with the expression. */
  problem: string | undefined;
}

export interface Group {
  number: number;
  status: string;
  /** JSON. The rows past the limit on groups have none, and neither have most failures. */
  value: string | undefined;
  message: string | undefined;
  count: number;
  /** The first few of `addressCount`. */
  addresses: string[];
  addressCount: number;
}

/** A row in full. */
export interface Detail {
  id: number;
  /** In the table, or -1 if the filter hides it. */
  position: number;
  title: string;
  status: string;
  facts: string[];
  line: number | undefined;
  input: string;
  message: string;
  /** The response, then any error details, headers and trailers. */
  response: string;
}
