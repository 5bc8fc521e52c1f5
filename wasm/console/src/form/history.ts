import { create, element, onClick } from "../dom.js";
import { counted } from "../format.js";
import { membersOf, recall, remember, textOf } from "../storage.js";

const MOST_RUNS = 50;
/** In characters of JSON. A browser gives a site about five million. */
const MOST_TEXT = 1_000_000;
const LONGEST_REQUEST = 100_000;

/** The form as it was at one press of Run, without its headers. */
export interface PastRun {
  method: string;
  /** The values of the controls. */
  controls: unknown;
  addressCount: number;
  /** Absent for a file, and for a request that is too long to keep. */
  request?: string | undefined;
  file?: string | undefined;
}

type Entry = PastRun & { time: number; outcome: string };

/** The latest runs, which all tabs share. */
export class History {
  readonly #dialog = element("history", HTMLDialogElement);
  readonly #restore: (run: PastRun) => void;
  /** The entries, while the browser will not store them. */
  #unstored: Entry[] | undefined;

  constructor(restore: (run: PastRun) => void) {
    this.#restore = restore;
    onClick("show-history", () => {
      this.#draw();
      this.#dialog.showModal();
    });
    onClick("clear-history", () => {
      this.#store([]);
      this.#draw();
    });
  }

  /** Records a run as it starts, and returns a function to record how it ended. */
  add(run: PastRun): (outcome: string) => void {
    const time = Date.now();
    const request = (run.request?.length ?? 0) > LONGEST_REQUEST ? undefined : run.request;
    const entries = [{ ...run, request, time, outcome: "Did not end" }, ...this.#entries()].slice(0, MOST_RUNS);
    while (JSON.stringify(entries).length > MOST_TEXT) entries.pop();
    this.#store(entries);
    return (outcome) => this.#store(this.#entries().map((one) => (one.time === time ? { ...one, outcome } : one)));
  }

  #entries(): Entry[] {
    const stored = recall("history", "browser");
    return this.#unstored ?? (Array.isArray(stored) ? stored.flatMap(entryIn) : []);
  }

  #store(entries: Entry[]): void {
    this.#unstored = remember("history", "browser", entries) ? undefined : entries;
  }

  #draw(): void {
    const items = this.#entries().map((entry) => {
      const onclick = () => {
        this.#dialog.close();
        this.#restore(entry);
      };
      const time = new Date(entry.time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
      const input =
        entry.file ?? entry.request?.replace(/\s+/g, " ").slice(0, 200) ?? "The request was too long to keep";
      const facts = `${time} · ${counted(entry.addressCount, "address", "addresses")} · ${entry.outcome}`;
      const lines = [
        create("b", {}, entry.method),
        create("code", {}, input),
        create("span", { className: "note" }, facts),
      ];
      return create("li", {}, create("button", { type: "button", onclick }, ...lines));
    });
    element("past-runs", HTMLElement).replaceChildren(...items);
    element("no-history", HTMLElement).hidden = items.length > 0;
  }
}

function entryIn(stored: unknown): Entry[] {
  const { method, controls, addressCount, request, file, time, outcome } = membersOf(stored);
  if (typeof method !== "string" || typeof time !== "number" || typeof addressCount !== "number") return [];
  const optional = (text: unknown) => (typeof text === "string" ? text : undefined);
  const texts = { request: optional(request), file: optional(file), outcome: textOf(outcome) };
  return [{ method, controls, addressCount, time, ...texts }];
}
