// The controls for values that have no parts: text, numbers, bytes, choices, and JSON for whatever fits none of those.
import { create } from "../dom.js";
import { isNull, parseValue, quoted, scalar, stringOf, type Value, written } from "./json-text.js";
import type { Shape } from "./request-types.js";

/** A place for a value in the request. */
export interface Slot {
  /** Such as `items[0].name`. */
  path: string;
  get(): Value | undefined;
  /** Undefined unsets a field. An item of a list or a map goes back to its initial value. */
  set(value: Value | undefined): void;
}

/** How strings stand for bytes in the JSON. */
export type BytesAs = "base64" | "text" | "hex";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

export function valueControl(shape: Shape, slot: Slot, bytesAs: BytesAs): HTMLElement {
  const value = slot.get();
  if (shape.kind === "json") return jsonControl(slot, shape.example);
  if (shape.kind === "message" || (value !== undefined && value.kind !== "scalar")) return jsonControl(slot);
  const json = value === undefined || isNull(value) ? "" : value.json;
  const text = stringOf(value) ?? json;
  switch (shape.kind) {
    case "choice":
      return choiceControl(slot, shape.choices, json);
    case "number":
      return numberControl(slot, text, shape.isQuoted);
    case "bytes":
      return bytesAs === "text" ? textControl(slot, text) : bytesControl(slot, text, bytesAs);
    case "text":
      return textControl(slot, text, shape.example);
  }
}

export function nameOf(slot: Slot): string {
  return `Field ${slot.path}`.trim();
}

/** An `input` would drop line ends. */
function textBox(slot: Slot, value: string, placeholder = ""): HTMLTextAreaElement {
  const rows = Math.min(value.split("\n").length, 6);
  return create("textarea", { rows, value, placeholder, ariaLabel: nameOf(slot) });
}

/** A type that has an example has no empty value. */
function textControl(slot: Slot, text: string, example?: string): HTMLElement {
  const box = textBox(slot, text, example);
  box.addEventListener("input", () => slot.set(box.value === "" && example ? undefined : quoted(box.value)));
  return box;
}

/** What is not a JSON number goes as a string, which is right for `NaN`, and otherwise refused by name. */
function numberControl(slot: Slot, value: string, isQuoted: boolean): HTMLElement {
  const box = create("input", { value, ariaLabel: nameOf(slot) });
  box.addEventListener("input", () => {
    const text = box.value.trim();
    if (text === "") slot.set(undefined);
    else slot.set(JSON_NUMBER.test(text) && !isQuoted ? scalar(text) : quoted(text));
  });
  return box;
}

/** A value that is none of the choices, such as an enum's number, is offered too. */
function choiceControl(slot: Slot, choices: string[], json: string): HTMLElement {
  const options = [...new Set(["", ...choices, json])].map(
    (choice) => new Option(choice === "" ? "not set" : (stringOf(scalar(choice)) ?? choice), choice),
  );
  const select = create("select", { ariaLabel: nameOf(slot) }, ...options);
  select.value = json;
  select.addEventListener("change", () => slot.set(select.value === "" ? undefined : scalar(select.value)));
  return select;
}

/** Until its text is JSON, the request keeps the last value and the control is invalid, so that Run refuses. */
function jsonControl(slot: Slot, example = ""): HTMLElement {
  const value = slot.get();
  const box = textBox(slot, value === undefined ? "" : written(value), example);
  box.addEventListener("input", () => {
    const typed = parseValue(box.value);
    const isValid = typed !== undefined || box.value.trim() === "";
    box.setCustomValidity(isValid ? "" : "this is not valid JSON");
    if (isValid) slot.set(typed);
  });
  return box;
}

/** Bytes can be typed as text, though the JSON holds them encoded. */
function bytesControl(slot: Slot, encoded: string, encoding: "base64" | "hex"): HTMLElement {
  const asText = decodedText(encoded, encoding);
  const box = textBox(slot, asText ?? encoded);
  const mode = create("select", { ariaLabel: `Type ${slot.path} as` }, new Option("text"), new Option(encoding));
  mode.value = asText === undefined ? encoding : "text";
  const remark = create("p", { className: "note", role: "status", hidden: true }, "These bytes are not text.");
  box.addEventListener("input", () => {
    remark.hidden = true;
    slot.set(quoted(mode.value === "text" ? encodedText(box.value, encoding) : box.value));
  });
  mode.addEventListener("change", () => {
    const current = stringOf(slot.get()) ?? "";
    const text = mode.value === "text" ? decodedText(current, encoding) : current;
    if (text === undefined) mode.value = encoding;
    else box.value = text;
    remark.hidden = text !== undefined;
  });
  return create("div", { className: "bytes" }, box, mode, remark);
}

function encodedText(text: string, encoding: "base64" | "hex"): string {
  const bytes = [...new TextEncoder().encode(text)];
  if (encoding === "hex") return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return btoa(bytes.map((byte) => String.fromCharCode(byte)).join(""));
}

/** Undefined unless the bytes are text that a box shows, and gives back unchanged. */
function decodedText(encoded: string, encoding: "base64" | "hex"): string | undefined {
  try {
    const bytes =
      encoding === "hex"
        ? Uint8Array.from(encoded.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16))
        : Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
    const text = new TextDecoder().decode(bytes);
    return encodedText(text, encoding) === encoded && !/[^\P{Cc}\n\t]/u.test(text) ? text : undefined;
  } catch {
    return undefined;
  }
}
