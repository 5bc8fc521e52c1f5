import { create, element } from "../dom.js";
import type { Column } from "./frame.js";

const TITLES = { call: "Call", input: "Input", response: "Response" };

/** The list of columns to tick. */
export class ColumnMenu {
  readonly #menu = element("column-menu", HTMLDetailsElement);
  readonly #choose: (id: string, isShown: boolean) => void;
  #boxes = new Map<string, HTMLInputElement>();

  constructor(choose: (id: string, isShown: boolean) => void) {
    this.#choose = choose;
    this.#menu.hidden = true;
    addEventListener("pointerdown", ({ target }) => {
      if (!this.#menu.contains(target as Node)) this.#menu.open = false;
    });
    this.#menu.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || !this.#menu.open) return;
      // Elsewhere this key cancels the run.
      event.stopPropagation();
      this.#menu.open = false;
      this.#menu.querySelector("summary")?.focus();
    });
  }

  draw(columns: readonly Column[]): void {
    this.#menu.hidden = columns.length === 0;
    if (columns.length !== this.#boxes.size || columns.some(({ id }) => !this.#boxes.has(id))) this.#build(columns);
    for (const { id, isShown } of columns) {
      const box = this.#boxes.get(id);
      // One that the user has just changed may be newer than this frame.
      if (box !== undefined && box.dataset.isChosen === undefined) box.checked = isShown;
    }
  }

  #build(columns: readonly Column[]): void {
    this.#boxes = new Map();
    const parts = Object.entries(TITLES).map(([part, title]) => {
      const choices = columns.filter((column) => column.part === part).map((column) => this.#choice(column));
      return create("fieldset", {}, create("legend", {}, title), ...choices);
    });
    element("column-choices", HTMLElement).replaceChildren(...parts);
  }

  #choice({ id, label }: Column): HTMLElement {
    const box = create("input", { type: "checkbox", value: id });
    box.addEventListener("change", () => {
      box.dataset.isChosen = "";
      this.#choose(id, box.checked);
    });
    this.#boxes.set(id, box);
    return create("label", {}, box, label);
  }
}
