import type { Batch, BatchOptions, Client, JsonOptions, MethodInfo } from "allcall/full";
import { element, onClick, onFileDropped, onFilePicked, setText, showProblem } from "./dom.js";
import { count, counted } from "./format.js";
import { type Fleet, MethodPicker } from "./methods.js";
import {
  type CellOptions,
  type Requests,
  type RowsFile,
  readRowsFile,
  requestsInFile,
  requestsInJson,
} from "./requests.js";
import { MOST_ROWS } from "./results.js";

const POLICIES = ["concurrency", "timeoutMs", "retries", "rate", "hedge", "quorum"] as const;

/** Everything that a run needs. */
export interface Job {
  client: Client;
  method: MethodInfo;
  batch: Batch<object>;
  options: BatchOptions<object, unknown> & JsonOptions;
  total: number;
}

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
  async job(): Promise<Job> {
    const { addresses, metadata } = this.fleet();
    const method = this.#methods.method;
    if (addresses.length === 0) throw new Error("enter at least one address");
    if (method === undefined) throw new Error("pick a method first");
    const client = await this.#methods.client;
    const { rows, encode }: Requests = this.#file
      ? await requestsInFile(this.#file, client, method, cellOptions())
      : { rows: requestsInJson(this.#request.value) };
    const repeat = numberIn("repeat") ?? 1;
    const spread = element("layout", HTMLSelectElement).value === "spread";
    const total = rows.length * repeat * (spread ? 1 : addresses.length);
    if (total > MOST_ROWS) {
      throw new Error(
        `that is ${count(total)} calls, and the console holds ${count(MOST_ROWS)}; use the allcall command`,
      );
    }
    const request = Array.from({ length: repeat }, () => rows).flat();
    const policies = Object.fromEntries(POLICIES.map((name) => [name, numberIn(name)]));
    return {
      client,
      method,
      batch: { address: addresses, method: method.name, request },
      options: { ...policies, metadata, encode, bytes: cellOptions().bytes, spread, cross: !spread },
      total,
    };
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
    showProblem("batch-problem");
    if (this.#file !== undefined) void this.#describeFile(this.#file, method);
  }

  async #describeFile(file: RowsFile, method: MethodInfo | undefined): Promise<void> {
    setText("rows-name", file.name);
    setText("rows-count", "");
    if (method === undefined) return;
    try {
      const { rows } = await requestsInFile(file, await this.#methods.client, method, cellOptions());
      setText("rows-count", counted(rows.length, "row"));
    } catch (thrown) {
      showProblem("batch-problem", thrown);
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

function cellOptions(): CellOptions {
  const chosen = (id: string) => element(id, HTMLSelectElement).value || undefined;
  const utcOffset = element("utcOffset", HTMLInputElement).value.trim() || undefined;
  return {
    bytes: chosen("bytes"),
    decimalMark: chosen("decimalMark"),
    dateOrder: chosen("dateOrder"),
    utcOffset,
  } as CellOptions;
}

function numberIn(id: string): number | undefined {
  const input = element(id, HTMLInputElement);
  return input.value === "" ? undefined : input.valueAsNumber;
}
