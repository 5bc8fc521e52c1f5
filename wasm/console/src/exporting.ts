// Results as files, with the field names of the command's rows.
import Papa from "papaparse";
import { base64 } from "../../ts/base64.js";
import type { Event } from "./results.js";

const COLUMNS = "index,seq,address,method,code,status,message,response,details,attempts,elapsed_ms,sent".split(",");

export function recordOf(event: Event): Record<string, unknown> {
  if (!("status" in event)) return { ...event };
  const { ok: _, elapsedMs, ...rest } = event;
  const details = event.ok
    ? undefined
    : event.details?.map(({ typeUrl, value, decoded }) => decoded ?? { "@type": typeUrl, "@value": base64(value) });
  return { ...rest, details, elapsed_ms: elapsedMs };
}

export function asJsonLines(events: Event[]): Blob {
  const lines = events.map((event) => `${JSON.stringify(recordOf(event))}\n`);
  return new Blob(lines, { type: "application/jsonl" });
}

export function asCsv(events: Event[]): Blob {
  const cell = (value: unknown) => (typeof value === "object" ? JSON.stringify(value) : value);
  const data = events.map(recordOf).map((record) => COLUMNS.map((name) => cell(record[name])));
  // A server's text must not run as a formula. The mark tells a spreadsheet that this is UTF-8.
  const text = Papa.unparse({ fields: COLUMNS, data }, { escapeFormulae: /^[=+\-@\t\r]/ });
  return new Blob(["\uFEFF", text, "\r\n"], { type: "text/csv" });
}
