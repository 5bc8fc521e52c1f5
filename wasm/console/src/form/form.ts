import { element, onClick, onFileDropped, onFilePicked, setText, showProblem } from "../dom.js";
import type { Job, JobOptions, Note } from "../engine/allcall.js";
import { count, counted } from "../format.js";
import { REMEDIES } from "../remedies.js";
import { MOST_ROWS } from "../results/results.js";
import { type Fleet, MethodPicker } from "./methods.js";
import { type RowsFile, readingOptions, readRowsFile } from "./rows-file.js";

const POLICIES = ["concurrency", "timeoutMs", "retries", "rate", "hedge", "quorum"] as const;

/** The side of the page where a batch is put together. */
export class BatchForm {
  readonly #addresses = element("addresses", HTMLTextAreaElement);
  readonly #headers = element("headers", HTMLTextAreaElement);
  readonly #request = element("request", HTMLTextAreaElement);
  readonly #methods = new MethodPicker(
    () => this.fleet(),
    () => this.#methodPicked(),
  );
  /** What was typed for each method, so that looking at another does not lose it. */
  readonly #drafts = new Map<string | undefined, string>();
  #file: RowsFile | undefined;
  #descriptions = 0;

  constructor(addresses: string[]) {
    this.#addresses.value = addresses.join("\n");
    this.#addresses.addEventListener("input", () => this.#countAddresses());
    for (const box of [this.#addresses, this.#headers])
      box.addEventListener("change", () => void this.#methods.refresh());
    this.#request.addEventListener("input", () => this.#drafts.set(this.#methods.method?.name, this.#request.value));
    onClick("template", () => {
      this.#drafts.delete(this.#methods.method?.name);
      this.#useFile(undefined);
    });
    onClick("forget-rows", () => {
      this.#useFile(undefined);
      this.#request.focus();
    });
    onFilePicked("pick-rows", "rows-file", (file) => this.#load(file));
    onFileDropped("calls-view", (file) => this.#load(file));
    element("cells", HTMLElement).addEventListener("change", () => void this.#describeFile());
    this.#countAddresses();
    void this.#methods.refresh();
  }

  /** Throws for a header that is malformed. */
  fleet(): Fleet {
    const lines = this.#headers.value.split("\n").filter((line) => line.trim() !== "");
    const metadata = lines.map((line, at): [string, string] => {
      const colon = line.indexOf(":");
      if (colon < 0) throw new Error(`header ${at + 1} has no colon; write it as name: value`);
      return [line.slice(0, colon), line.slice(colon + 1)];
    });
    return { addresses: this.#addressList(), metadata };
  }

  /** Throws for whatever in the form cannot be run. */
  async job(signal: AbortSignal): Promise<Job> {
    const spread = element("layout", HTMLSelectElement).value === "spread";
    const policies = Object.fromEntries(POLICIES.map((name) => [name, numberIn(name)]));
    const formulaGuard = element("formulaGuard", HTMLInputElement).checked;
    const options = { ...policies, signal, spread, cross: !spread, ordered: false, csv: true, formulaGuard };
    const [once, repeat] = [await this.#start(options), numberIn("repeat") ?? 1];
    showNotes(once.notes);
    const total = once.calls * repeat;
    if (total > MOST_ROWS || repeat > 1) await once.return();
    if (total > MOST_ROWS) {
      throw new Error(
        `that is ${count(total)} calls, and the console holds ${count(MOST_ROWS)}; use the allcall command`,
      );
    }
    return repeat > 1 ? this.#start({ ...options, repeat }) : once;
  }

  /** A job of the file or the typed request, which has sent nothing yet. */
  async #start(options: JobOptions): Promise<Job> {
    const { addresses, metadata } = this.fleet();
    const method = this.#methods.method?.name;
    if (addresses.length === 0) throw new Error("enter at least one address");
    if (method === undefined) throw new Error("pick a method first");
    const rows = this.#file ?? { name: "the request", requests: this.#request.value.trimEnd() || "{}" };
    const bytes = element("bytes", HTMLSelectElement).value as JobOptions["bytes"];
    const all = { ...options, ...(this.#file && readingOptions()), metadata, bytes, remedies: REMEDIES };
    return (await this.#methods.client).job({ ...rows, address: addresses, method }, all);
  }

  #addressList(): string[] {
    return this.#addresses.value.split(/[\s,;"']+/).filter((address) => address !== "");
  }

  #countAddresses(): void {
    setText("address-count", counted(this.#addressList().length, "address", "addresses"));
  }

  #methodPicked(): void {
    const method = this.#methods.method;
    this.#request.value = this.#drafts.get(method?.name) ?? JSON.stringify(method?.template ?? {}, null, 2);
    void this.#describeFile();
  }

  /** Shows how many rows the file has, and what is wrong or doubtful in it, before anything is sent. */
  async #describeFile(): Promise<void> {
    const description = ++this.#descriptions;
    showProblem("batch-problem");
    showNotes([]);
    setText("rows-name", this.#file?.name ?? "");
    setText("rows-count", "");
    if (this.#file === undefined || this.#methods.method === undefined) return;
    try {
      // With the addresses as replicas, each row makes one call.
      const job = await this.#start({ spread: true });
      await job.return();
      if (description !== this.#descriptions) return;
      setText("rows-count", counted(job.calls, "row"));
      showNotes(job.notes);
    } catch (thrown) {
      if (description === this.#descriptions) showProblem("batch-problem", thrown);
    }
  }

  #load(file: File): void {
    readRowsFile(file).then(
      (rows) => this.#useFile(rows),
      (thrown) => showProblem("batch-problem", thrown),
    );
  }

  #useFile(file: RowsFile | undefined): void {
    this.#file = file;
    this.#request.hidden = file !== undefined;
    for (const id of ["rows", "cells"]) element(id, HTMLElement).hidden = file === undefined;
    this.#methodPicked();
  }
}

export function showNotes(notes: readonly Note[]): void {
  const items = notes.map(({ message, isWarning }) =>
    Object.assign(document.createElement("li"), { textContent: message, className: isWarning ? "warning" : "" }),
  );
  element("notes", HTMLElement).replaceChildren(...items);
}

function numberIn(id: string): number | undefined {
  const input = element(id, HTMLInputElement);
  return input.value === "" ? undefined : input.valueAsNumber;
}
