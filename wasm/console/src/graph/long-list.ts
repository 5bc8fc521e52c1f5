import { create } from "../dom.js";
import { count } from "../format.js";

/** Fills `list` with the first `step` items, and a button for the next ones, so that no list is slow to show. */
export function fillList<Item>(
  list: HTMLElement,
  items: readonly Item[],
  step: number,
  render: (item: Item, at: number) => HTMLElement,
): void {
  const more = create("button", { type: "button", className: "link more" });
  let shown = 0;
  const showMore = () => {
    const made = items.slice(shown, shown + step).map((item, at) => render(item, shown + at));
    more.before(...made);
    shown += made.length;
    const left = items.length - shown;
    more.textContent = left > step ? `Show ${count(step)} more of ${count(left)}` : `Show the other ${count(left)}`;
    if (left === 0) more.remove();
  };
  more.addEventListener("click", showMore);
  list.replaceChildren(more);
  showMore();
}
