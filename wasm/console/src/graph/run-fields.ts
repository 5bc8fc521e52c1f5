import { create, element, setText } from "../dom.js";
import { count } from "../format.js";
import type { Draft } from "./drafts.js";
import { fillList } from "./long-list.js";
import type { Input, Outline, RunRequest, Target } from "./model.js";

const AT_A_TIME = 100;

/** The fields for a draft's inputs, and the ticks for its fetches and targets. They write to the draft. */
export class RunFields {
  readonly #other = element("other-fetches", HTMLInputElement);
  readonly #typed: () => void;
  #shown: { draft: Draft; outline: Outline; suggested: Map<string, string> } | undefined;
  /** What the fields were made from. While it stays the same they are kept, and with them the focus. */
  #madeFrom = "";

  constructor(typed: () => void) {
    this.#typed = typed;
    this.#other.addEventListener("input", () => {
      if (this.#shown) this.#shown.draft.otherFetches = this.#other.value;
      this.#changed();
    });
  }

  clear(): void {
    [this.#shown, this.#madeFrom] = [undefined, ""];
    element("graph-inputs", HTMLElement).replaceChildren();
    element("graph-choices", HTMLElement).hidden = true;
  }

  /** `suggested` has values for inputs in which nothing was typed. */
  show(draft: Draft, outline: Outline, suggested: Map<string, string>): void {
    const { inputs, outputs, targets } = outline;
    const madeFrom = JSON.stringify([inputs, outputs, targets, [...suggested]]);
    this.#shown = { draft, outline, suggested };
    if (madeFrom === this.#madeFrom) return;
    this.#madeFrom = madeFrom;
    fillList(element("graph-inputs", HTMLElement), inputs, AT_A_TIME, (input, at) => this.#field(draft, input, at));
    fillList(element("graph-fetches", HTMLElement), outputs, AT_A_TIME, (name) => this.#tick(draft, name, name, true));
    fillList(element("graph-targets", HTMLElement), targets, AT_A_TIME, (target) => {
      const label = target.isInitializer ? `${target.name} (runs by itself before the first run)` : target.name;
      return this.#tick(draft, label, keyOf(target), target.runsByDefault);
    });
    element("graph-choices", HTMLElement).hidden = false;
    element("other-fetches-label", HTMLElement).hidden = draft.fileKey === "";
    this.#other.value = draft.otherFetches;
    this.#summarize();
  }

  /** An input whose field is empty is not fed. */
  request(): Omit<RunRequest, "fleet"> {
    if (this.#shown === undefined) return { inputs: [], fetches: [], targets: [] };
    const { draft, outline } = this.#shown;
    const others = draft.otherFetches.split(/[\s,]+/).filter(Boolean);
    const fetches = outline.outputs.filter((name) => !draft.toggled.has(name));
    const targets = outline.targets.filter((target) => target.runsByDefault !== draft.toggled.has(keyOf(target)));
    const otherTargets = others.filter((name) => name.startsWith("^")).map((name) => name.slice(1));
    return {
      inputs: outline.inputs
        .map(({ name }): [string, string] => [name, this.#valueOf(name)])
        .filter(([, text]) => text),
      fetches: [...new Set([...fetches, ...others.filter((name) => !name.startsWith("^"))])],
      targets: [...new Set([...targets.map(({ name }) => name), ...otherTargets])],
    };
  }

  #valueOf(name: string): string {
    return this.#shown?.draft.inputs.get(name) ?? this.#shown?.suggested.get(name) ?? "";
  }

  #field(draft: Draft, { name, placeholder, description, isSecret }: Input, at: number): HTMLElement {
    const id = `graph-input-${at}`;
    const input = create("input", { id, placeholder, value: this.#valueOf(name) });
    input.setAttribute("aria-describedby", `${id}-note`);
    input.addEventListener("input", () => {
      draft.inputs.set(name, input.value);
      this.#changed();
    });
    const note = [description, isSecret && "In headers, so not stored"].filter(Boolean).join(" · ");
    const label = create("label", { htmlFor: id }, name);
    return create("div", {}, label, create("span", { id: `${id}-note`, className: "note" }, note), input);
  }

  #tick(draft: Draft, label: string, key: string, byDefault: boolean): HTMLElement {
    const tick = create("input", { type: "checkbox", checked: byDefault !== draft.toggled.has(key) });
    tick.addEventListener("change", () => {
      if (tick.checked === byDefault) draft.toggled.delete(key);
      else draft.toggled.add(key);
      this.#changed();
    });
    return create("label", {}, tick, label);
  }

  #changed(): void {
    this.#summarize();
    this.#typed();
  }

  /** The choice is folded away, so its title says what it is. */
  #summarize(): void {
    const { fetches, targets } = this.request();
    setText("graph-choice-counts", `(${count(fetches.length)} and ${count(targets.length)})`);
  }
}

/** A flow's step may have the name of an output. */
function keyOf({ name }: Target): string {
  return `^${name}`;
}
