import { create, element, setText, showProblem } from "../dom.js";
import { count, counted } from "../format.js";
import type { Group, Overview } from "./frame.js";

/** Of more groups than twice this, the largest and the smallest so many are listed. */
const LISTED_AT_EACH_END = 50;

export interface GroupActions {
  groupBy(code: string): void;
  choose(group: Group | undefined): void;
}

/** The field for the expression to group by, and a line for each group, which filters the table. */
export class GroupList {
  readonly #list = element("groups", HTMLElement);
  readonly #actions: GroupActions;
  #listed: Group[] = [];
  #fields = "";

  constructor(actions: GroupActions) {
    this.#actions = actions;
    const input = element("group-by", HTMLInputElement);
    const apply = () => actions.groupBy(input.value.trim());
    input.addEventListener("change", apply);
    input.addEventListener("input", (event) => {
      // Half an expression is an error, so only an emptied field or a picked suggestion applies at once.
      const isPicked = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
      if (input.value === "" || isPicked) apply();
    });
  }

  draw(overview: Overview | undefined): void {
    this.#suggest(overview?.columns ?? []);
    const { groups = [], chosen, isBehind, problem } = overview?.grouping ?? {};
    showProblem("group-problem", problem);
    element("grouping", HTMLElement).hidden = groups.length === 0;
    const isCut = groups.length > 2 * LISTED_AT_EACH_END;
    this.#listed = isCut ? [...groups.slice(0, LISTED_AT_EACH_END), ...groups.slice(-LISTED_AT_EACH_END)] : groups;
    const listed = isCut ? `; the ${LISTED_AT_EACH_END} largest and the ${LISTED_AT_EACH_END} smallest are listed` : "";
    setText("group-count", counted(groups.length, "group") + listed + (isBehind ? "; still counting…" : ""));

    const largest = groups.find((group) => !isOverflow(group))?.count ?? 0;
    while (this.#list.children.length > this.#listed.length) this.#list.lastElementChild?.remove();
    for (const [at, group] of this.#listed.entries()) {
      const line = (this.#list.children[at] as HTMLElement | undefined) ?? this.#addLine(at);
      const isOdd = 2 * group.count <= largest && !isOverflow(group);
      line.dataset.status = group.status;
      line.ariaPressed = String(group.number === chosen);
      line.classList.toggle("odd", isOdd);
      const texts = [count(group.count), group.status, valueText(group), addressesOf(group), isOdd ? "odd" : ""];
      for (const [place, cell] of [...line.children].entries()) {
        if (cell.textContent !== texts[place]) Object.assign(cell, { textContent: texts[place], title: texts[place] });
      }
    }
  }

  #addLine(at: number): HTMLElement {
    const line = create("button", { type: "button" });
    for (const className of ["group-size", "group-status", "group-value", "group-addresses", "tag"]) {
      line.append(create("span", { className }));
    }
    line.addEventListener("click", () =>
      this.#actions.choose(line.ariaPressed === "true" ? undefined : this.#listed[at]),
    );
    this.#list.append(line);
    return line;
  }

  #suggest(columns: Overview["columns"]): void {
    const paths = [".", ...columns.filter(({ id }) => id.startsWith("response.")).map(({ label }) => label)];
    if (paths.join() === this.#fields) return;
    this.#fields = paths.join();
    element("group-fields", HTMLElement).replaceChildren(...paths.map((path) => new Option(path, path)));
  }
}

/** Whether it holds the replies past the limit on groups. */
function isOverflow({ value, message }: Group): boolean {
  return value === undefined && message === undefined;
}

function valueText(group: Group): string {
  return isOverflow(group)
    ? "other values, past the most groups"
    : [group.value, group.message].filter(Boolean).join("  ");
}

function addressesOf({ addresses, addressCount }: Group): string {
  const more = addressCount - addresses.length;
  return addresses.join(", ") + (more > 0 ? ` and ${count(more)} more` : "");
}
