// CSV and TSV, as spreadsheets save them and people type them.
import type { Message } from "allcall/full";
import Papa from "papaparse";

const SEPARATORS = [",", ";", "\t", "|"];
/** How many lines may stand above the header. */
const MOST_ABOVE = 60;

export interface Sheet {
  separator: string;
  header: string[];
  rows: string[][];
}

const isFilled = (cells: string[]) => cells.some((cell) => cell.trim() !== "");

/** The rows under the header. `template` has the fields by which a header is told from a title. */
export function sheetIn(source: string, template: Message): Sheet {
  // The parser takes one kind of line end for a whole file.
  const text = /[^\r]\n/.test(source) ? source.replaceAll("\r\n", "\n") : source;
  const { separator, at, cells } = findHeader(text, template);
  const names = cells.slice(1).filter((name) => name !== "");
  const isPadded = names.length > 0 && names.every((name) => name.startsWith(" "));
  const { data, errors } = Papa.parse<string[]>(text, { delimiter: isPadded ? `${separator} ` : separator });
  if (errors[0] !== undefined) throw new Error(`row ${(errors[0].row ?? 0) + 1}: ${errors[0].message}`);
  const [header = [], ...rows] = data.slice(at).filter(isFilled);
  if (rows.length === 0) throw new Error("it has no rows under a header");
  if (endsInTotal(rows)) throw new Error("the last row only totals the rows above it; take it out of the file");
  return { separator, header, rows };
}

/** The early row that names the most fields, under whichever separator: a title would mislead a guess at that. */
function findHeader(text: string, template: Message) {
  const plain = (name: string) => name.replace(/\..*|["_\s-]/g, "").toLowerCase();
  const fields = new Set(Object.keys(template).map(plain));
  const candidates = SEPARATORS.flatMap((separator) =>
    Papa.parse<string[]>(text, { delimiter: separator, preview: MOST_ABOVE }).data.map((cells, at) => {
      return { separator, at, cells, known: cells.filter((name) => fields.has(plain(name))).length };
    }),
  );
  candidates.sort((a, b) => b.known - a.known || a.at - b.at || b.cells.length - a.cells.length);
  return candidates[0] ?? { separator: ",", at: 0, cells: [] };
}

/** A row may also just have the key "total", so a column must add up too. */
function endsInTotal(rows: string[][]): boolean {
  const [label = "", ...totals] = rows.at(-1) ?? [];
  if (rows.length < 3 || !/^(totals?|grand total|sum)$/i.test(label.trim())) return false;
  return totals.map(Number).some((total, at) => {
    const sum = rows.slice(0, -1).reduce((sum, cells) => sum + (Number(cells[at + 1]) || 0), 0);
    return total !== 0 && Math.abs(total - sum) <= Math.abs(total) * 1e-9;
  });
}
