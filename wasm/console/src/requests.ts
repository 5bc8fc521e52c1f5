// Requests from typed text and from files.
import type { Client, JsonOptions, MethodInfo, Table } from "allcall/full";
import { checkSize, messageOf } from "./dom.js";
import { sheetIn } from "./spreadsheet.js";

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

/** What a file cannot say about its own cells. */
export type CellOptions = Pick<Table, "decimalMark" | "dateOrder" | "utcOffset"> & Pick<JsonOptions, "bytes">;

export async function readRowsFile(file: File): Promise<RowsFile> {
  checkSize(file);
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

export async function requestsInFile(
  { name, text }: RowsFile,
  client: Client,
  method: MethodInfo,
  { bytes, ...cellOptions }: CellOptions,
): Promise<Requests> {
  try {
    if (text.trim() === "") throw new Error("it is empty");
    const isJson = /\.(jsonl?|ndjson)$/i.test(name) || (!/\.[ct]sv$/i.test(name) && /^\s*[[{]/.test(text));
    if (isJson) return { rows: requestsInJson(text) };
    const { separator, header, rows } = sheetIn(text, method.template);
    // Semicolons are how spreadsheets save where the comma marks a fraction.
    const decimalMark = cellOptions.decimalMark ?? (separator === ";" ? "either" : undefined);
    const encodeCells = await client.rowEncoder(
      { ...cellOptions, decimalMark, header, method: method.name },
      { bytes },
    );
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
