import { create, element, setText } from "../dom.js";
import type { Problem } from "./model.js";

/** Further lines share one number, so that a huge text stays quick to edit. */
const MOST_NUMBERED = 5000;

/**
 * The box for a flow's text, with line numbers and the line of its error marked.
 *
 * Long lines wrap. So behind the text lies an unseen copy with an element for each line, which has the number and the mark.
 */
export class Editor {
  readonly #box = element("flow-editor", HTMLElement);
  readonly #area = element("flow-text", HTMLTextAreaElement);
  readonly #copy = element("flow-lines", HTMLElement);
  #copied: string[] = [];
  #markedLine: number | undefined;

  constructor(edited: () => void) {
    this.#area.addEventListener("input", () => {
      this.#copyText();
      edited();
    });
    // The box grows only after an edit, and the browser may have scrolled it by then.
    this.#area.addEventListener("scroll", () => this.#area.scrollTo(0, 0));
    this.#area.addEventListener("keydown", (event) => this.#keepIndent(event));
    element("flow-problem-line", HTMLElement).addEventListener("click", () => this.goTo(this.#markedLine ?? 1));
  }

  get text(): string {
    return this.#area.value;
  }

  /** Hides the editor for no text. */
  show(text: string | undefined): void {
    this.#box.hidden = text === undefined;
    this.#area.value = text ?? "";
    this.#area.setSelectionRange(0, 0);
    this.#copyText();
    this.#box.scrollTo(0, 0);
    this.showProblem(undefined);
  }

  showProblem(problem: Problem | undefined): void {
    const heightBefore = this.#box.clientHeight;
    this.#markedLine = problem?.line;
    this.#area.ariaInvalid = problem ? "true" : null;
    element("flow-problem", HTMLElement).hidden = problem === undefined;
    element("flow-problem-line", HTMLElement).hidden = problem?.line === undefined;
    setText("flow-problem-line", problem?.line === undefined ? "" : `Line ${problem.line}:`);
    setText("flow-problem-text", problem?.message ?? "");
    this.#copy.querySelector(".marked")?.classList.remove("marked");
    if (problem?.line !== undefined) this.#copy.children[problem.line - 1]?.classList.add("marked");
    // The message takes room from the box, which must not hide the line that is being typed.
    if (document.activeElement === this.#area && this.#box.clientHeight < heightBefore) {
      const line = this.text.slice(0, this.#area.selectionEnd).split("\n").length;
      if (line < MOST_NUMBERED) this.#copy.children[line - 1]?.scrollIntoView({ block: "nearest" });
    }
  }

  /** Puts the cursor at the first letter of a line. */
  goTo(line: number): void {
    const lines = this.text.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    const at = start + Math.max(0, lines[line - 1]?.search(/\S/) ?? 0);
    this.#area.setSelectionRange(at, at);
    this.#area.focus({ preventScroll: true });
    this.#copy.children[Math.min(line, this.#copied.length) - 1]?.scrollIntoView({ block: "center" });
  }

  /** Replaces the lines between those that are the same at the start and at the end. */
  #copyText(): void {
    const [old, lines] = [this.#copied, this.text.split("\n")];
    if (lines.length > MOST_NUMBERED) lines.push(lines.splice(MOST_NUMBERED - 1).join("\n"));
    const shorter = Math.min(old.length, lines.length);
    let [head, tail] = [0, 0];
    while (head < shorter && old[head] === lines[head]) head++;
    while (head + tail < shorter && old.at(-1 - tail) === lines.at(-1 - tail)) tail++;
    const rows = [...this.#copy.children];
    for (const row of rows.slice(head, old.length - tail)) row.remove();
    const added = new DocumentFragment();
    added.append(...lines.slice(head, lines.length - tail).map((line) => create("div", {}, `${line}\n`)));
    this.#copy.insertBefore(added, rows[old.length - tail] ?? null);
    this.#copied = lines;
  }

  /** A new line starts under the one before it, and further in after a key. Tab is left to move the focus. */
  #keepIndent(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.shiftKey || event.isComposing) return;
    const before = this.text.slice(0, this.#area.selectionStart);
    const line = before.slice(before.lastIndexOf("\n") + 1);
    const indent = `${/^ */.exec(line)?.[0]}${line.endsWith(":") ? "  " : ""}`;
    // No other way of inserting text can be undone.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }
}
