import { oneOf, type Rules } from "../options.js";
import type { Bytes } from "../outcome.js";
import { invalid, mustBe } from "../status.js";
import type { RowEncoder } from "./binding.js";
import { ADDRESSES, TEXT, TEXTS } from "./options.js";

/** The head of a spreadsheet whose rows are requests. A cell that could be read two ways fails its row. */
export interface Table {
  /** Where to ask for the schema, if it is not known yet. */
  address?: string | readonly string[] | undefined;
  method: string;
  header: readonly string[];
  /** The mark before a fraction. By default `1.5` is read and `1,5` refused; `either` only refuses the likes of `1,234`. */
  decimalMark?: "point" | "comma" | "either" | undefined;
  /** How to read a date such as `01/02/2030`. By default it is refused. */
  dateOrder?: "dmy" | "mdy" | undefined;
  /** The zone of times that name none, such as `+01:00`. By default they are refused. */
  utcOffset?: string | undefined;
}

const OFFSET = /^([+-])([01]\d|2[0-3]):([0-5]\d)$/;

export const TABLE: Rules<Table> = {
  address: ADDRESSES,
  method: TEXT,
  header: TEXTS,
  decimalMark: oneOf("point", "comma", "either"),
  dateOrder: oneOf("dmy", "mdy"),
  utcOffset: ["of the form +01:00", (value: unknown) => typeof value === "string" && OFFSET.test(value)],
};

/** A checked table, as the binding reads it. */
export function tableFields({ utcOffset = "", ...table }: Table): object {
  if (table.method === undefined || table.header === undefined) throw invalid("a table needs `method` and `header`");
  const [, sign, hours, minutes] = OFFSET.exec(utcOffset) ?? [];
  return { ...table, utcMinutes: sign && Number(`${sign}1`) * (60 * Number(hours) + Number(minutes)) };
}

/** Refuses a row whose cells do not line up with the header, which would put values in the wrong fields or in none. */
export function encodeUnder(header: readonly string[], encoder: RowEncoder): (cells: readonly string[]) => Bytes {
  const isNamed = header.map((name) => name.trim() !== "");
  const width = isNamed.lastIndexOf(true) + 1;
  return (cells) => {
    if (!TEXTS[1](cells as never)) throw mustBe("a row", TEXTS[0], cells);
    const stray = cells.findIndex((cell, at) => !isNamed[at] && cell.trim() !== "");
    if (stray >= 0)
      throw invalid(`cell ${stray + 1} has no column; name one, or quote a cell that holds the separator`);
    if (cells.length < width) throw invalid(`the header has ${width} cells, but the row has ${cells.length}`);
    return encoder.encode(cells);
  };
}
