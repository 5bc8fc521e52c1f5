import { exactlyParsed, type Json } from "../../../../ts/full/json.js";
import type { ResultStore } from "../../engine/result-store.js";
import { clockTime, duration } from "../../format.js";
import type { Column, TableRow } from "../frame.js";
import type { Batch } from "./batch.js";
import { LONGEST_CELL } from "./limits.js";
import { isFailure, type Row } from "./rows.js";

/** The input's fields, and the responses' that are set, are found in the first rows, up to so many rows, characters, fields and levels. */
const SAMPLE = { rows: 1000, characters: 1 << 20, fields: 100, depth: 3 };
/** How many fields are shown unless the user chooses, and how many of them may be the input's. */
const USUAL_FIELDS = 5;
const USUAL_INPUT_FIELDS = 2;
/** What a field that is not set shows. */
const DEFAULT_CELLS = ["", "0", "false", "[]", "{}"];

type Value = Json | undefined;

/** A row, whose input and response are parsed when first needed. */
class ParsedRow {
  readonly row: Row;
  readonly store: ResultStore;
  readonly #parts: { input?: Value; response?: Value } = {};

  constructor(row: Row, store: ResultStore) {
    this.row = row;
    this.store = store;
  }

  field(part: "input" | "response", path: readonly string[]): Value {
    if (!(part in this.#parts)) this.#parts[part] = parsed(this.store[part](this.row.id));
    const member = (value: Value, name: string) =>
      isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
    return path.reduce(member, this.#parts[part]);
  }
}

interface Source extends Omit<Column, "isShown"> {
  /** What it is sorted by, and what its cell shows unless it has `text`. */
  value(row: ParsedRow): Value;
  text?(row: Row): string;
}

function ofCall(id: string, label: string, value: Source["value"], text?: Source["text"]): Source {
  return { id, label, part: "call", value, text };
}

function ofField(part: "input" | "response", path: string[]): Source {
  const id = [part, ...path].join(".");
  const whole = part === "input" ? "Whole input" : "Whole response";
  const label = path.length === 0 ? whole : part === "input" ? id : `.${path.join(".")}`;
  return { id, label, part, value: (row) => row.field(part, path) };
}

const hasDuration = (row: Row) => row.wasSent && row.seq === undefined;

const BEFORE_FIELDS = [
  ofCall("index", "#", ({ row }) => row.index),
  ofCall("line", "Line", ({ row }) => row.line),
  ofCall(
    "time",
    "Time",
    ({ row }) => row.time,
    (row) => clockTime(row.time),
  ),
  ofCall(
    "status",
    "Status",
    ({ row }) => row.status,
    (row) => (row.seq === undefined ? row.status : `MESSAGE ${row.seq}`),
  ),
  ofCall("sent", "Sent", ({ row }) => (isFailure(row) ? (row.mayHaveRun ? "may have run" : "not sent") : undefined)),
  ofCall("address", "Address", ({ row }) => row.address),
];

const AFTER_FIELDS = [
  ofCall("message", "Message", ({ row, store }) => store.message(row.id)),
  ofCall(
    "elapsed",
    "Took",
    ({ row }) => (hasDuration(row) ? row.end - row.start : undefined),
    (row) => (hasDuration(row) ? duration(row.end - row.start) : ""),
  ),
];

/** The columns that a batch's table can have, and the cells of its rows. */
export class Columns {
  readonly #batch: Batch;
  readonly #inputs = new Map<string, Source>();
  #responses: Source[] = [];
  /** The response's fields that have had a value other than their default. */
  readonly #setFields = new Set<string>();
  #sample = { rows: 0, characters: 0, responseCharacters: 0 };
  #lastId = 0;
  readonly #seen = { lines: false, failures: false, refusedReplies: false };

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  /** Every column, in the table's order. `choices` say which are shown against their defaults. */
  list(choices: Record<string, boolean>): Column[] {
    this.#learn();
    const usual = this.#usual();
    return this.#sources().map(({ id, label, part }) => ({ id, label, part, isShown: choices[id] ?? usual.has(id) }));
  }

  /** Gives a row's value in a column, if there is such a column. */
  reader(id: string): ((row: Row) => Value) | undefined {
    const source = this.#sources().find((source) => source.id === id);
    return source && ((row) => source.value(new ParsedRow(row, this.#batch.store)));
  }

  /** Gives a row with its cells in these columns. */
  writer(ids: readonly string[]): (row: Row) => TableRow {
    const sources = this.#sources().filter(({ id }) => ids.includes(id));
    const { store } = this.#batch;
    return (row) => {
      const parsedRow = new ParsedRow(row, store);
      const cells = sources.map((source) => source.text?.(row) ?? cellText(source.value(parsedRow)));
      const showsFailure = isFailure(row) && !ids.includes("message") && parsedRow.field("response", []) === undefined;
      return {
        id: row.id,
        status: row.status,
        cells,
        failure: showsFailure ? cellText(store.message(row.id)) : undefined,
      };
    };
  }

  #sources(): Source[] {
    const fields = [...this.#inputs.values(), ofField("input", []), ...this.#responses, ofField("response", [])];
    return [...BEFORE_FIELDS, ...fields, ...AFTER_FIELDS];
  }

  #usual(): Set<string> {
    const inputs = [...this.#inputs.keys()].slice(0, USUAL_INPUT_FIELDS);
    // The fields nearest the top come first, since a nested one is often only a header that every reply has.
    const depth = (id: string) => id.split(".").length;
    const unset = (id: string) => Number(!this.#setFields.has(id));
    const ranked = this.#responses.map(({ id }) => id).sort((a, b) => depth(a) - depth(b) || unset(a) - unset(b));
    const responses = ranked.length === 0 ? ["response"] : ranked.slice(0, USUAL_FIELDS - inputs.length);
    const usual = new Set(["index", "status", "address", ...inputs, ...responses]);
    usual.add(this.#batch.hasStreams ? "time" : "elapsed");
    if (this.#seen.lines) usual.add("line");
    if (this.#seen.failures) usual.add("sent");
    if (this.#seen.refusedReplies) usual.add("message");
    return usual;
  }

  #learn(): void {
    const { rows, store } = this.#batch;
    if (this.#responses.length === 0) this.#responses = responsePaths(store).map((path) => ofField("response", path));
    const seen = this.#seen;
    for (const row of rows.after(this.#lastId)) {
      this.#lastId = row.id;
      seen.lines ||= (row.line ?? 1) > 1;
      seen.failures ||= isFailure(row);
      seen.refusedReplies ||= row.status === "FAILED_PRECONDITION" && store.response(row.id) !== undefined;
      if (this.#sample.rows++ >= SAMPLE.rows || this.#sample.characters >= SAMPLE.characters) continue;
      const input = store.input(row.id);
      this.#sample.characters += input?.length ?? 0;
      this.#addInputFields(parsed(input), []);
      this.#addSetFields(row);
    }
  }

  #addSetFields(row: Row): void {
    const { store } = this.#batch;
    if (this.#sample.responseCharacters >= SAMPLE.characters) return;
    this.#sample.responseCharacters += store.response(row.id)?.length ?? 0;
    const parsedRow = new ParsedRow(row, store);
    for (const { id, value } of this.#responses) {
      if (!DEFAULT_CELLS.includes(cellText(value(parsedRow)))) this.#setFields.add(id);
    }
  }

  #addInputFields(value: Value, path: string[]): void {
    if (isObject(value) && path.length < SAMPLE.depth) {
      for (const [name, member] of Object.entries(value)) this.#addInputFields(member, [...path, name]);
    } else if (path.length > 0 && this.#inputs.size < SAMPLE.fields) {
      const source = ofField("input", path);
      this.#inputs.set(source.id, source);
    }
  }
}

/** The response's fields are those that have columns in the CSV, where they come before `details`. */
function responsePaths(store: ResultStore): string[][] {
  const names = new TextDecoder().decode(store.header(true)).split(",");
  const fields = names.slice(0, names.indexOf("details")).filter((name) => name.startsWith("response."));
  return fields.map((name) => name.split(".").slice(1));
}

/** A row that was refused may not be JSON, and is then shown as it was typed. */
export function parsed(json: string | undefined): Value {
  try {
    return json === undefined ? undefined : exactlyParsed(json);
  } catch {
    return json;
  }
}

function isObject(value: Value): value is Record<string, Json> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function cellText(value: Value): string {
  const text = typeof value === "string" ? value : value === null ? "" : (JSON.stringify(value) ?? "");
  // A slice would keep the whole text in memory, and its clone does not.
  return text.length > LONGEST_CELL ? structuredClone(`${text.slice(0, LONGEST_CELL)}…`) : text;
}
