import { element, onClick, setText } from "../dom.js";
import { count } from "../format.js";
import { messageOf } from "../remedies.js";
import { type Located, type Messages, parseMessages, type Value, written } from "./json-text.js";
import { type Context, requestControls } from "./message-controls.js";
import type { RequestTypes } from "./request-types.js";
import type { BytesAs } from "./value-controls.js";

/** The text is parsed at each key. */
const LONGEST_TEXT = 200_000;
/** A request with more fields gets a box to find one. */
const FEW_FIELDS = 10;

/**
 * The form that is built from a request's schema. The JSON text is the request, and the form shows one of its messages.
 * An edit in the form rewrites that message, and leaves the rest of the text as it is.
 */
export class SchemaForm {
  readonly #rows = element("schema-rows", HTMLElement);
  readonly #number = element("message-number", HTMLInputElement);
  readonly #filter = element("field-filter", HTMLInputElement);
  readonly #edited: (text: string) => void;
  #context: Context | undefined;
  #text = "";
  #parsed: Messages = { messages: [], isArray: false };
  /** Which message is shown, from 0. */
  #position = 0;

  /** `edited` gets the whole text after each edit. */
  constructor(edited: (text: string) => void) {
    this.#edited = edited;
    this.#filter.addEventListener("input", () => this.#applyFilter());
    this.#number.addEventListener("input", () => {
      if (!Number.isInteger(this.#number.valueAsNumber)) return;
      this.#position = this.#number.valueAsNumber - 1;
      this.show(this.#text);
    });
    onClick("add-message", () => this.#addMessage());
  }

  /** Takes effect at the next `show`. Without types there is no form. */
  setTypes(types: RequestTypes | undefined, bytesAs: BytesAs): void {
    const same = types?.method.input === this.#context?.types.method.input ? this.#context : undefined;
    this.#context = types && { unfolded: new Set(), setAside: new Map(), ...same, types, bytesAs };
    if (same === undefined) this.#filter.value = "";
    this.#filter.hidden = (types?.messages[0]?.fields.length ?? 0) <= FEW_FIELDS;
  }

  show(text: string): void {
    this.#text = text;
    element("schema-form", HTMLElement).hidden = this.#context === undefined;
    if (this.#context === undefined) {
      this.#rows.replaceChildren();
      return;
    }
    const obstacle = this.#parse();
    setText("schema-note", obstacle ?? "");
    element("schema-controls", HTMLFieldSetElement).disabled = obstacle !== undefined;
    // While JSON is being typed it is often invalid, and the rows stay so that the page does not jump.
    if (obstacle !== undefined) return;

    const { messages, isArray } = this.#parsed;
    this.#position = Math.max(0, Math.min(this.#position, messages.length - 1));
    this.#number.value = String(this.#position + 1);
    element("message-pager", HTMLElement).hidden = messages.length < 2;
    setText("message-count", `of ${count(messages.length)}`);

    const start = isArray ? text.indexOf("[") + 1 : 0;
    const message = messages[this.#position] ?? { value: { kind: "object", members: [] }, start, end: start };
    this.#rows.replaceChildren(...requestControls(this.#slotOf(message), this.#context));
    this.#applyFilter();
  }

  /** Returns why the form cannot show the text, if it cannot. */
  #parse(): string | undefined {
    if (this.#text.length > LONGEST_TEXT) return "The text is too long for the form. It is sent as it is.";
    try {
      this.#parsed = parseMessages(this.#text);
      return undefined;
    } catch (thrown) {
      return `The form is off while ${messageOf(thrown)}.`;
    }
  }

  #slotOf({ value, start, end }: Located) {
    const [before, after] = [this.#text.slice(0, start), this.#text.slice(end)];
    const isAlone = this.#parsed.messages.length < 2 && !this.#parsed.isArray;
    const isIndented = isAlone || this.#text.slice(start, end).includes("\n");
    const indent = isIndented ? /^[ \t]*/.exec(before.slice(before.lastIndexOf("\n") + 1))?.[0] : undefined;
    let current = value;
    const set = (edited: Value | undefined) => {
      current = edited ?? { kind: "object", members: [] };
      this.#text = before + written(current, indent) + after;
      this.#edited(this.#text);
    };
    return { path: "", get: () => current, set };
  }

  /** Adds a copy of the shown message after the last. */
  #addMessage(): void {
    const { messages, isArray } = parseMessages(this.#text);
    const [shown, last] = [messages[this.#position], messages.at(-1)];
    let text = "{}\n{}";
    if (shown !== undefined && last !== undefined) {
      const copy = this.#text.slice(shown.start, shown.end);
      text = `${this.#text.slice(0, last.end)}${isArray ? "," : ""}\n${copy}${this.#text.slice(last.end)}`;
    }
    this.#position = Math.max(messages.length, 1);
    this.#edited(text);
    this.show(text);
  }

  #applyFilter(): void {
    const words = this.#filter.value.toLowerCase().split(/\s+/);
    for (const row of this.#rows.querySelectorAll<HTMLElement>(":scope > [data-words]"))
      row.hidden = !words.every((word) => row.dataset.words?.includes(word));
  }
}
