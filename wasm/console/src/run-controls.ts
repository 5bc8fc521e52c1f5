import { element, setText, showProblem } from "./dom.js";

/** Does the work until `running` is aborted, and resolves to a line about how it ended. */
export type Work = (running: AbortController) => Promise<string>;

/**
 * The Run and Cancel buttons of the form with this id, their keys, and its lines for state and
 * problems. One run goes at a time.
 */
export class RunControls {
  readonly #id: string;
  #running: AbortController | undefined;

  constructor(id: string, work: Work) {
    this.#id = id;
    const form = element(id, HTMLFormElement);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.start(work);
    });
    // A quick run has ended before the second click of a double click, or the next repeat of a held key.
    this.#button("run").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
    this.#button("cancel").addEventListener("click", () => this.#running?.abort());
    addEventListener("beforeunload", (event) => this.#running !== undefined && event.preventDefault());
    addEventListener("keydown", (event) => {
      if (!form.checkVisibility() || document.querySelector("dialog[open]") !== null) return;
      if (event.key === "Escape") this.#running?.abort();
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (event.repeat) return;
      // A box tells of a change only as it loses the focus.
      const focused = document.activeElement;
      if (focused instanceof HTMLElement && form.contains(focused)) {
        focused.blur();
        focused.focus();
      }
      form.requestSubmit();
    });
  }

  /** Does other work under the same buttons, unless something is running. */
  start(work: Work): void {
    if (this.#running === undefined) void this.#start(work);
  }

  async #start(work: Work): Promise<void> {
    const running = new AbortController();
    this.#setRunning(running);
    showProblem(`${this.#id}-problem`);
    setText(`${this.#id}-state`, "Running…");
    try {
      setText(`${this.#id}-state`, await work(running));
    } catch (thrown) {
      if (!running.signal.aborted) showProblem(`${this.#id}-problem`, thrown);
      setText(`${this.#id}-state`, running.signal.aborted ? "Cancelled" : "Failed");
    } finally {
      this.#setRunning(undefined);
    }
  }

  /** A button that is being disabled hands the focus to the other, so that the keyboard keeps its place. */
  #setRunning(running: AbortController | undefined): void {
    this.#running = running;
    const [run, cancel] = [this.#button("run"), this.#button("cancel")];
    const [on, off] = running === undefined ? [run, cancel] : [cancel, run];
    on.disabled = false;
    if (document.activeElement === off) on.focus();
    off.disabled = true;
  }

  #button(name: string): HTMLButtonElement {
    return element(`${this.#id}-${name}`, HTMLButtonElement);
  }
}
