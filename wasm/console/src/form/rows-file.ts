// A file of rows, and the controls that say how to read it.

import { bytesOf, element } from "../dom.js";
import type { JobInput, JobOptions } from "../engine/allcall.js";

export type RowsFile = Required<Pick<JobInput, "name" | "requests">>;

export async function readRowsFile(file: File): Promise<RowsFile> {
  return { name: file.name, requests: await bytesOf(file) };
}

/** Each control's id is the name of its option. */
export function readingOptions(): JobOptions {
  const choices = ["format", "decimalMark", "dateOrder"].map((id) => [id, element(id, HTMLSelectElement).value]);
  const texts = ["encoding", "utcOffset"].map((id) => [id, element(id, HTMLInputElement).value.trim()]);
  const flags = ["allRows", "quotes", "ignoreUnknownColumns", "lenient"].map((id) => [
    id,
    element(id, HTMLInputElement).checked,
  ]);
  return Object.fromEntries([...choices, ...texts, ...flags].filter(([, value]) => value !== ""));
}
