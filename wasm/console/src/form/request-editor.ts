import { element, onClick, setText } from "../dom.js";
import { hasBytes, type RequestTypes } from "./request-types.js";
import { SchemaForm } from "./schema-form.js";
import type { BytesAs } from "./value-controls.js";

/** The key of a draft that was typed while there was no method to go with it. */
const NO_METHOD = "";

/** The typed request: its JSON, the form beside it, and a draft for each method, so that no typed text is lost. */
export class RequestEditor {
  readonly #box = element("request", HTMLTextAreaElement);
  readonly #undo = element("undo-request", HTMLButtonElement);
  readonly #bytesAs = element("bytes", HTMLSelectElement);
  readonly #form = new SchemaForm((text) => {
    this.#box.value = text;
    this.#typed();
  });
  readonly #drafts: Map<string, string>;
  readonly #changed: () => void;
  /** Whose draft is in the box. */
  #key: string;
  #template = "{}";
  #types: RequestTypes | undefined;
  /** Whether the methods are being looked up, and whether the text was edited meanwhile. */
  #isWaiting = true;
  #wasTypedEarly = false;
  /** For each method, the texts that Undo brings back, the latest last. */
  readonly #replaced = new Map<string, string[]>();
  #isJustReplaced = false;

  constructor(drafts: Map<string, string>, method: string, changed: () => void) {
    this.#drafts = drafts;
    this.#changed = changed;
    this.#key = drafts.has(NO_METHOD) ? NO_METHOD : method;
    this.#box.value = drafts.get(this.#key) ?? "";
    this.#box.addEventListener("input", () => {
      this.#typed();
      this.#form.show(this.text);
    });
    // The browser's own undo knows nothing of text that a script has set.
    this.#box.addEventListener("keydown", (event) => {
      if (!this.#isJustReplaced || event.key !== "z" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#bringBack();
    });
    this.#bytesAs.addEventListener("change", () => this.setTypes(this.#types));
    onClick("undo-request", () => this.#bringBack());
    onClick("template", () => {
      this.#replace(this.#template);
      this.#drafts.delete(this.#key);
      this.#box.focus();
    });
  }

  get text(): string {
    return this.#box.value;
  }

  get drafts(): ReadonlyMap<string, string> {
    return this.#drafts;
  }

  /** Says that the list of methods is about to change. */
  awaitMethods(): void {
    this.#isWaiting = true;
  }

  /**
   * Shows a method's draft or its template. Text that was typed before its method was known stays in the box, and goes to
   * the first method that the user chooses or runs.
   */
  setMethod(method: string, template: string, isChosen: boolean): void {
    const isEarly = this.#key === NO_METHOD ? this.#drafts.has(NO_METHOD) : this.#wasTypedEarly && method !== this.#key;
    [this.#template, this.#isWaiting, this.#wasTypedEarly] = [template, false, false];
    if (!isEarly) {
      this.#key = method;
      this.#show(this.#drafts.get(method) ?? template);
    } else if (isChosen) {
      this.put(method, this.text);
    } else {
      this.#key = NO_METHOD;
      this.#drafts.set(NO_METHOD, this.text);
    }
  }

  /** Makes `text` a method's draft, and shows it. Undo brings back the draft that it replaces. */
  put(method: string, text: string): void {
    const earlier = [this.#drafts.get(method), this.#drafts.get(NO_METHOD)];
    this.#drafts.delete(NO_METHOD);
    this.#key = method;
    for (const draft of earlier) this.#keepForUndo(draft, text);
    this.#drafts.set(method, text);
    this.#show(text);
    this.#changed();
  }

  setTypes(types: RequestTypes | undefined): void {
    const bytesAs = this.#bytesAs.value as BytesAs;
    this.#types = types;
    this.#form.setTypes(types, bytesAs);
    this.#form.show(this.text);
    const hint = `In JSON and in files, bytes fields are ${bytesAs}. Change that under Bytes fields as.`;
    setText("bytes-note", types !== undefined && hasBytes(types) ? hint : "");
  }

  #typed(): void {
    if (this.text === "" && this.#key === NO_METHOD) this.#drafts.delete(NO_METHOD);
    else this.#drafts.set(this.#key, this.text);
    this.#wasTypedEarly ||= this.#isWaiting;
    this.#isJustReplaced = false;
    this.#changed();
  }

  #replace(text: string): void {
    this.#keepForUndo(this.#drafts.get(this.#key), text);
    this.#show(text);
    this.#isJustReplaced = !this.#undo.hidden;
    this.#changed();
  }

  #keepForUndo(draft: string | undefined, replacement: string): void {
    if (draft === undefined || draft === replacement) return;
    this.#replaced.set(this.#key, [...(this.#replaced.get(this.#key) ?? []), draft]);
  }

  /** Text that was typed since is kept in its turn, so a second Undo brings that back. */
  #bringBack(): void {
    const text = this.#replaced.get(this.#key)?.pop();
    if (text === undefined) return;
    this.#keepForUndo(this.#drafts.get(this.#key), text);
    this.#show(text);
    this.#typed();
    this.#box.focus();
  }

  #show(text: string): void {
    this.#undo.hidden = !this.#replaced.get(this.#key)?.length;
    this.#isJustReplaced = false;
    if (text === this.text) return;
    this.#box.value = text;
    this.#form.show(text);
  }
}
