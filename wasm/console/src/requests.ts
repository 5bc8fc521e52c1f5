// Requests from typed text and from files.
import type { Client, Message, MethodInfo } from "allcall/full";
import Papa from "papaparse";
import { messageOf } from "./dom.js";

/** Messages, or the cells of a table's rows with their encoder. */
export interface Requests {
  rows: object[];
  encode?: (row: object) => Uint8Array;
}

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

export async function requestsInFile({ name, text }: RowsFile, client: Client, method: MethodInfo): Promise<Requests> {
  try {
    if (/^\s*[[{]/.test(text)) return { rows: requestsInJson(text) };
    const { rows, ...head } = tableIn(text, method.template);
    if (rows.length === 0) throw new Error("it has no rows");
    const encodeCells = await client.rowEncoder({ ...head, method: method.name });
    return { rows, encode: (cells) => encodeCells(cells as string[]) };
  } catch (thrown) {
    throw new Error(`${name}: ${messageOf(thrown)}`);
  }
}

/** One message, an array of them, or one on each line. */
export function requestsInJson(text: string): object[] {
  const lines = text.split("\n");
  const filled = lines.filter((line) => line.trim() !== "");
  if (filled.length > 1 && /^\s*\{.*\}\s*$/.test(filled[0] ?? "")) {
    return lines.flatMap((line, at) => (line.trim() === "" ? [] : messages(line, `line ${at + 1}`)));
  }
  return filled.length === 0 ? [{}] : messages(text, "the request");
}

function messages(text: string, place: string): object[] {
  const values = [parseJson(text, place)].flat();
  if (!values.every(isMessage)) throw new Error(`${place} must be a JSON object, or an array of them`);
  return values;
}

/** A 64-bit integer is kept as its digits, which ProtoJSON accepts and a number would round. */
export function parseJson(text: string, place: string): unknown {
  try {
    return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
      Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value,
    );
  } catch (thrown) {
    throw new Error(`${place} is not JSON: ${messageOf(thrown)}`);
  }
}

function isMessage(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The rows under the header, which is the early row that names the most fields. A title may stand above it. */
function tableIn(text: string, template: Message) {
  const plain = (name: string) => name.replace(/\..*|[_\s]/g, "").toLowerCase();
  const fields = Object.keys(template).map(plain);
  const score = (row: string[]) => row.filter((name) => fields.includes(plain(name))).length;
  // A title would mislead a guess at the delimiter, so the header is looked for under each.
  const readings = [",", ";", "\t"].map((delimiter) => {
    const scores = Papa.parse<string[]>(text, { delimiter, preview: 20 }).data.map(score);
    const most = Math.max(...scores);
    return { delimiter, most, headerAt: scores.indexOf(most) };
  });
  const { delimiter, headerAt } = readings.reduce((best, next) => (next.most > best.most ? next : best));
  const { data, errors } = Papa.parse<string[]>(text, { delimiter });
  if (errors[0] !== undefined) throw new Error(`row ${(errors[0].row ?? 0) + 1}: ${errors[0].message}`);
  const [header = [], ...rows] = data.slice(headerAt).filter((cells) => cells.some((cell) => cell.trim() !== ""));
  return { header, rows, decimalMark: delimiter === "," ? undefined : ("either" as const) };
}
