// Outputs as text to read. No digit is lost, and nothing is left out.
import { type Scalar, type Tensor, tensorFromJson } from "../../../ts/full/tensor.js";
import { counted } from "../format.js";
import type { Output } from "./model.js";

const PAGE_LINES = 500;
const PAGE_CHARACTERS = 20_000;

const TOKEN = /"[^"]*"|\[\]|\{\}|[[\]{},:]|[^"[\]{},:\s]+/g;

/** The JSON is indented as text, since parsing it would round long integers. */
export function flowOutput(name: string, json: string): Output {
  const pages = new Pages();
  let [depth, commas] = [0, 0];
  // Escapes are blanked first, since a pattern that steps over millions of them overflows the stack.
  for (const { 0: found, index } of json.replace(/\\./g, "__").matchAll(TOKEN)) {
    const token = json.slice(index, index + found.length);
    if (token === "]" || token === "}") pages.newLine(--depth);
    pages.add(token === ":" ? ": " : token);
    if (token === "[" || token === "{") pages.newLine(++depth);
    if (token === ",") pages.newLine(depth);
    if (token === "," && depth === 1) commas++;
  }
  const size = json.length === 2 ? 0 : commas + 1;
  const summary = json.startsWith("[") ? counted(size, "item") : json.startsWith("{") ? counted(size, "member") : "";
  return { name, summary, pages: pages.finish(), json: new Blob([json]) };
}

/** Nested arrays in the tensor's shape. The numbers of a row share a line, and each string has its own. */
export function tensorOutput(name: string, json: string): Output {
  const tensor = tensorFromJson(json);
  const { dtype, shape, values, base64 } = tensor;
  const isBinary = base64 !== undefined && values.some((value) => /[^\P{Cc}\t\r\n]|\uFFFD/u.test(String(value)));
  const elements = isBinary ? base64 : values;
  const pages = new Pages();
  let next = 0;

  function write(depth: number): void {
    const size = shape[depth];
    if (size === undefined) {
      pages.add(elementText(elements[next++] ?? "", dtype));
      return;
    }
    const isRow = depth === shape.length - 1 && dtype !== "string";
    pages.add("[");
    for (let at = 0; at < size; at++) {
      if (at > 0) pages.add(isRow ? ", " : ",");
      if (!isRow) pages.newLine(depth + 1);
      write(depth + 1);
    }
    if (!isRow) pages.newLine(depth);
    pages.add("]");
  }

  // An empty tensor can have any number of empty rows, which its shape tells better.
  if (elements.length === 0) pages.add("[]");
  else write(0);
  const summary = `${dtype} ${shape.length === 0 ? "scalar" : `[${shape.join(", ")}]`}${isBinary ? ", as base64" : ""}`;
  return { name, summary, pages: pages.finish(), json: new Blob([json]) };
}

function elementText(value: Scalar, dtype: Tensor["dtype"]): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (Object.is(value, -0)) return "-0";
  if (typeof value !== "number" || dtype !== "float32" || Number.isSafeInteger(value)) return String(value);
  // The fewest digits that name this float32 and no other. Nine always do.
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

/** Text in pages. A page ends between two values, unless one value is longer than a page. */
class Pages {
  readonly #full: Blob[] = [];
  #text = "";
  #lines = 1;

  add(value: string): void {
    if (this.#text.length + value.length > PAGE_CHARACTERS) this.#turn();
    let start = 0;
    while (value.length - start > PAGE_CHARACTERS) {
      const splitsCharacter = (value.codePointAt(start + PAGE_CHARACTERS - 1) ?? 0) > 0xffff;
      const end = start + PAGE_CHARACTERS - Number(splitsCharacter);
      this.#full.push(new Blob([value.slice(start, end)]));
      start = end;
    }
    this.#text += value.slice(start);
  }

  newLine(depth: number): void {
    this.#text += "\n";
    if (++this.#lines > PAGE_LINES) this.#turn();
    this.#text += "  ".repeat(depth);
  }

  finish(): Blob[] {
    this.#turn();
    return this.#full;
  }

  #turn(): void {
    if (this.#text !== "") this.#full.push(new Blob([this.#text]));
    [this.#text, this.#lines] = ["", 1];
  }
}
