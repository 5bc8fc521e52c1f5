import { element, setText } from "../dom.js";
import type { Problem } from "./model.js";

/** The box for a flow's text, with line numbers and the line of its error marked. */
export class Editor {
  readonly #area = element("flow-text", HTMLTextAreaElement);
  readonly #numbers = element("flow-lines", HTMLElement);
  readonly #mark = element("flow-mark", HTMLElement);
  #markedLine: number | undefined;

  constructor(edited: () => void) {
    this.#area.addEventListener("input", () => {
      this.#followText();
      edited();
    });
    this.#area.addEventListener("scroll", () => this.#followText());
    this.#area.addEventListener("keydown", (event) => this.#keepIndent(event));
    new ResizeObserver(() => this.#followText()).observe(this.#area);
    element("flow-problem-line", HTMLElement).addEventListener("click", () => this.goTo(this.#markedLine ?? 1));
  }

  get text(): string {
    return this.#area.value;
  }

  /** Hides the editor for no text. */
  show(text: string | undefined): void {
    element("flow-editor", HTMLElement).hidden = text === undefined;
    this.#area.value = text ?? "";
    this.#area.setSelectionRange(0, 0);
    this.#area.scrollTo(0, 0);
    this.showProblem(undefined);
  }

  showProblem(problem: Problem | undefined): void {
    this.#markedLine = problem?.line;
    this.#area.ariaInvalid = problem ? "true" : null;
    element("flow-problem", HTMLElement).hidden = problem === undefined;
    element("flow-problem-line", HTMLElement).hidden = problem?.line === undefined;
    setText("flow-problem-line", problem?.line === undefined ? "" : `Line ${problem.line}:`);
    setText("flow-problem-text", problem?.message ?? "");
    this.#followText();
  }

  /** Puts the cursor at the first letter of a line. */
  goTo(line: number): void {
    const lines = this.text.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    const at = start + Math.max(0, lines[line - 1]?.search(/\S/) ?? 0);
    this.#area.focus();
    this.#area.setSelectionRange(at, at);
    this.#area.scrollTo(0, (line - 1) * this.#lineHeight() - this.#area.clientHeight / 3);
  }

  #lineHeight(): number {
    return Number.parseFloat(getComputedStyle(this.#area).lineHeight);
  }

  /** Only the lines in view get a number. */
  #followText(): void {
    const { scrollTop, clientHeight } = this.#area;
    const height = this.#lineHeight();
    const above = Math.floor(scrollTop / height);
    const inView = Math.min(this.text.split("\n").length - above, Math.ceil(clientHeight / height) + 1);
    this.#numbers.textContent = Array.from({ length: inView }, (_, at) => above + at + 1).join("\n");
    this.#numbers.style.translate = `0 ${above * height - scrollTop}px`;
    this.#mark.hidden = this.#markedLine === undefined;
    this.#mark.style.translate = `0 ${((this.#markedLine ?? 1) - 1) * height - scrollTop}px`;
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
