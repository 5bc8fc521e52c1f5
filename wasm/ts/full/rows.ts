// The cells of a table: how to read them, and `rowEncoder`.
import { oneOf, type Rules } from "../options.js";
import type { Bytes } from "../outcome.js";
import { invalid, mustBe } from "../status.js";
import type { RowEncoder } from "./binding.js";
import { TEXT, TEXT_OR_TEXTS, TEXTS } from "./options.js";

/** What a table cannot say about its own cells. A cell that could be read two ways fails its row. */
export interface CellOptions {
  /** The mark before a fraction. By default `1.5` is read and `1,5` refused; `either` only refuses the likes of `1,234`. */
  decimalMark?: "point" | "comma" | "either" | undefined;
  /** How to read a date such as `01/02/2030`. By default it is refused. */
  dateOrder?: "dmy" | "mdy" | undefined;
  /** The zone of times that name none, such as `+01:00`. By default they are refused. */
  utcOffset?: string | undefined;
}

/** The head of a spreadsheet whose rows are requests. */
export interface Table extends CellOptions {
  /** Where to ask for the schema, if it is not known yet. */
  address?: string | readonly string[] | undefined;
  method: string;
  header: readonly string[];
}

const OFFSET = /^([+-])([01]\d|2[0-3]):([0-5]\d)$/;

export const CELL_OPTIONS: Rules<CellOptions> = {
  decimalMark: oneOf("point", "comma", "either"),
  dateOrder: oneOf("dmy", "mdy"),
  utcOffset: ["of the form +01:00", (value: unknown) => typeof value === "string" && OFFSET.test(value)],
};

export const TABLE: Rules<Table> = { ...CELL_OPTIONS, address: TEXT_OR_TEXTS, method: TEXT, header: TEXTS };

/** What the binding reads besides the checked options. */
export function cellFields({ utcOffset = "" }: CellOptions): object {
  const [, sign, hours, minutes] = OFFSET.exec(utcOffset) ?? [];
  return { utcMinutes: sign && Number(`${sign}1`) * (60 * Number(hours) + Number(minutes)) };
}

/** A checked table, as the binding reads it. */
export function tableFields(table: Table): object {
  if (table.method === undefined || table.header === undefined) throw invalid("a table needs `method` and `header`");
  return { ...table, ...cellFields(table) };
}

export function encodeWith(encoder: RowEncoder): (cells: readonly string[]) => Bytes {
  return (cells) => {
    if (!TEXTS[1](cells as never)) throw mustBe("a row", TEXTS[0], cells);
    return encoder.encode(cells);
  };
}
