// A file that was loaded in the page. Its bytes are stored, so that a reload brings it back.
import { bytesOf } from "../dom.js";
import { membersOf, newFileKey, recallFile, textOf } from "../storage.js";

/** What the stored form holds of a file. */
export interface FileLabel {
  name: string;
  /** Where its bytes are stored. */
  key: string;
}

export interface LoadedFile extends FileLabel {
  bytes: Uint8Array;
}

/** What the owner of some files is told. */
export interface FileEvents {
  changed(): void;
  /** The browser would not store a file. */
  notStored(): void;
}

export async function readFile(file: File): Promise<LoadedFile> {
  return { name: file.name, key: newFileKey(), bytes: await bytesOf(file) };
}

/** Throws if the browser no longer has the bytes. */
export async function restoreFile({ name, key }: FileLabel): Promise<LoadedFile> {
  const bytes = await recallFile(key);
  if (bytes === undefined) throw new Error(`the browser did not keep ${name}; load it again`);
  return { name, key, bytes };
}

export function labelsIn(stored: unknown): FileLabel[] {
  const labels = (Array.isArray(stored) ? stored : []).map(membersOf);
  return labels.map(({ name, key }) => ({ name: textOf(name), key: textOf(key) })).filter(({ key }) => key !== "");
}
