// Requests from typed text and from files.
import Papa from "papaparse";
import { messageOf } from "./dom.js";

export type Request = Record<string, unknown>;

/** A file as it was read. What its rows mean depends on the method. */
export interface RowsFile {
  name: string;
  text: string;
}

const LARGEST_FILE = 64 << 20;

export async function readRowsFile(file: File): Promise<RowsFile> {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} is over 64 MiB; use the allcall command for it`);
  // Unlike `File.text`, a reader obeys a UTF-16 byte-order mark.
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file);
  });
  const text = String(reader.result);
  if (/[\0\uFFFD]/.test(text)) throw new Error(`${file.name} is not UTF-8 or UTF-16 text; save it as CSV UTF-8`);
  return { name: file.name, text };
}

export function requestsInFile({ name, text }: RowsFile, template: Request): Request[] {
  try {
    const requests = /^\s*[[{]/.test(text) ? requestsInJson(text) : requestsInTable(text, template);
    if (requests.length === 0) throw new Error("it has no rows");
    return requests;
  } catch (thrown) {
    throw new Error(`${name}: ${messageOf(thrown)}`);
  }
}

/** One message, an array of them, or one on each line. */
export function requestsInJson(text: string): Request[] {
  const lines = text.split("\n");
  const filled = lines.filter((line) => line.trim() !== "");
  if (filled.length > 1 && /^\s*\{.*\}\s*$/.test(filled[0] ?? "")) {
    return lines.flatMap((line, at) => (line.trim() === "" ? [] : messages(line, `line ${at + 1}`)));
  }
  return filled.length === 0 ? [{}] : messages(text, "the request");
}

function messages(text: string, place: string): Request[] {
  const values = [parseJson(text, place)].flat();
  if (!values.every(isMessage)) throw new Error(`${place} must be a JSON object, or an array of them`);
  return values;
}

/** A 64-bit integer is kept as its digits, which ProtoJSON accepts and a number would round. */
function parseJson(text: string, place: string): unknown {
  try {
    return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
      Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value,
    );
  } catch (thrown) {
    throw new Error(`${place} is not JSON: ${messageOf(thrown)}`);
  }
}

function isMessage(value: unknown): value is Request {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A column's field, and the template's value for it, if the template has one. */
interface Column {
  path: string[];
  sample: unknown;
}

function requestsInTable(text: string, template: Request): Request[] {
  // A title or a blank line can mislead a guess, so the header is looked for under each delimiter.
  const readings = [",", ";", "\t"].map((delimiter) => {
    const { data, errors } = Papa.parse<string[]>(text, { delimiter });
    const known = data.slice(0, 20).map((row) => row.filter((name) => isField(name, template)).length);
    const most = Math.max(0, ...known);
    return { data, errors, most, headerAt: known.indexOf(most) };
  });
  const { data, errors, most, headerAt } = readings.reduce((best, next) => (next.most > best.most ? next : best));
  if (most === 0) throw new Error(`no header names a field of the request: ${Object.keys(template).join(", ")}`);
  if (errors[0] !== undefined) throw new Error(`row ${(errors[0].row ?? 0) + 1}: ${errors[0].message}`);

  const columns = (data[headerAt] ?? []).map((name) => (name.trim() === "" ? undefined : columnOf(name, template)));
  const names = columns.flatMap((column) => column?.path.join(".") ?? []);
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated !== undefined) throw new Error(`two columns name the field ${repeated}`);
  return data.flatMap((cells, at) =>
    at > headerAt && cells.some((cell) => cell.trim() !== "") ? [requestOf(cells, columns, `row ${at + 1}`)] : [],
  );
}

function isField(name: string, template: Request): boolean {
  return columnOf(name, template).sample !== undefined;
}

/** A name that the template lacks is passed on as it is, for the schema to accept or refuse. */
function columnOf(name: string, template: Request): Column {
  const plain = (text: string) => text.replace(/[_\s]/g, "").toLowerCase();
  let sample: unknown = template;
  const path = name.split(".").map((part) => {
    const field = Object.entries(isMessage(sample) ? sample : {}).find(([known]) => plain(known) === plain(part));
    sample = field?.[1];
    return field?.[0] ?? part.trim();
  });
  return { path, sample };
}

function requestOf(cells: string[], columns: (Column | undefined)[], place: string): Request {
  // Without a prototype, a column called `__proto__` is only a name.
  const request: Request = Object.create(null);
  for (const [at, cell] of cells.entries()) {
    if (cell === "") continue;
    const column = columns[at];
    if (column === undefined) throw new Error(`${place} has a value in column ${at + 1}, which has no name`);
    let parent = request;
    for (const name of column.path.slice(0, -1)) {
      parent[name] ??= Object.create(null);
      parent = parent[name] as Request;
    }
    parent[column.path.at(-1) ?? ""] = valueOfCell(cell, column.sample, `${place}, column ${at + 1}`);
  }
  return request;
}

/** Numbers stay text, which ProtoJSON reads by the field's type. So `007` in a string field stays `007`. */
function valueOfCell(cell: string, sample: unknown, place: string): unknown {
  if (typeof sample === "boolean" && /^\s*(true|false)\s*$/i.test(cell)) return /true/i.test(cell);
  if (typeof sample === "object" && sample !== null) return parseJson(cell, place);
  return typeof sample === "number" ? cell.trim() : cell;
}
