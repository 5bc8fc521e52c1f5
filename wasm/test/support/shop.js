// grpcio with the schemas of tests/fixtures/schemas, and the table of cases for rows that is run against it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { firstLine, pythonWith, ROOT, temporaryFolder } from "./servers.js";

export const ROW_CASES = JSON.parse(readFileSync(join(ROOT, "tests/fixtures/rows/cases.json"), "utf8"));

/** Resolves to its address, and a way to read the files that it has written. */
export async function shopServer() {
  const folder = temporaryFolder();
  const line = await firstLine(pythonWith("grpcio"), [join(ROOT, "tests/fixtures/schemas/server.py"), "--out", folder]);
  return { address: `http://127.0.0.1:${line.split(" ").at(-1)}`, read: (name) => readFileSync(join(folder, name)) };
}

/** What a run gave, in the form of a case: each text that holds the case's words is replaced by them. */
export function inWordsOf({ rows, notes = [], error }, got) {
  const brief = (text, words) => (typeof words === "string" && text?.includes?.(words) ? words : text);
  return {
    rows: got.rows.map((row, at) => brief(row, rows[at])),
    notes: got.notes.map((note, at) => brief(note, notes[at])),
    error: brief(got.error, error),
  };
}
