// A row in full, and the files of all rows.
import type { Json, Message } from "../../../../ts/full/json.js";
import { clockTime, count, counted, duration } from "../../format.js";
import type { Detail, FileFormat } from "../frame.js";
import type { Batch } from "./batch.js";
import { parsed } from "./columns.js";
import { LONGEST_DETAIL } from "./limits.js";
import { isFailure, type Row } from "./rows.js";
import { pauses } from "./slices.js";

/** A file is written in parts of about this much of the rows' memory. */
const PART_BYTES = 1 << 20;

export function detailOf({ store }: Batch, row: Row, position: number): Detail {
  const written = parsed(new TextDecoder().decode(store.write(Float64Array.of(row.id), false)));
  const { attempts, details, headers, trailers } = written as Message;
  const facts = [row.address, clockTime(row.time)];
  if (row.seq === undefined && row.wasSent) facts.push(duration(row.end - row.start));
  if (typeof attempts === "number" && attempts > 1) facts.push(counted(attempts, "attempt"));
  if (isFailure(row)) facts.push(row.mayHaveRun ? "may have run" : "not sent, so it is safe to run again");
  const extras = Object.entries({ details, headers, trailers }).filter(([, value]) => value !== undefined);
  const texts = [
    indented(parsed(store.response(row.id))),
    ...extras.map(([name, value]) => `${name}: ${indented(value)}`),
  ];
  return {
    id: row.id,
    position,
    title: row.seq === undefined ? `Call ${row.index}` : `Call ${row.index}, message ${row.seq}`,
    status: row.status,
    facts,
    line: row.line,
    input: shortened(indented(parsed(store.input(row.id)))),
    message: shortened(store.message(row.id) ?? ""),
    response: shortened(texts.filter(Boolean).join("\n\n")),
  };
}

function indented(value: Json | undefined): string {
  return JSON.stringify(value, null, 2) ?? "";
}

function shortened(text: string): string {
  const more = text.length - LONGEST_DETAIL;
  return more > 0
    ? `${text.slice(0, LONGEST_DETAIL)}\n… and ${count(more)} more characters, which a download has`
    : text;
}

/** Every row in the order of the input, as the command writes it. */
export async function rowsFile(batch: Batch, format: FileFormat): Promise<File> {
  const { store, isPartial } = batch;
  const rows = batch.rows.all.toSorted((a, b) => a.index - b.index || a.id - b.id);
  const [isCsv, pause] = [format === "csv", pauses()];
  const parts: BlobPart[] = [store.header(isCsv)];
  let [ids, bytes]: [number[], number] = [[], 0];
  for (const row of rows) {
    ids.push(row.id);
    bytes += row.bytes;
    if (bytes < PART_BYTES && row !== rows.at(-1)) continue;
    // As a blob, a part leaves the worker's memory.
    parts.push(new Blob([store.write(Float64Array.from(ids), isCsv)]));
    [ids, bytes] = [[], 0];
    await pause();
  }
  return fileOf("results", parts, format, isPartial || batch.isPartial);
}

export function fileOf(name: string, parts: BlobPart[], format: FileFormat, isPartial: boolean): File {
  const fullName = `${name}${isPartial ? "-partial" : ""}.${format}`;
  // The mark tells a spreadsheet that this is UTF-8.
  if (format === "csv") return new File(["\uFEFF", ...parts], fullName, { type: "text/csv" });
  return new File(parts, fullName, { type: "application/jsonl" });
}
