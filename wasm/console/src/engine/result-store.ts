// The types of ../../../src/console/result_store.rs and stored_run.rs, where each method is described.
import type { Connections, Fields } from "../../../ts/binding.js";
import type { RawNote, Task, Types, Wording } from "../../../ts/full/binding.js";
import type { Stop } from "../../../ts/outcome.js";
import type { Group } from "../results/frame.js";

export type ResultStoreClass = new (settings: Fields, wording: Wording) => ResultStore;

export interface ResultStore {
  start(connections: Connections, types: Types, settings: Fields, done: Uint32Array): Task<StoredRun>;
  remove(id: number): void;
  markSent(id: number): void;
  input(id: number): string | undefined;
  response(id: number): string | undefined;
  message(id: number): string | undefined;
  header(isCsv: boolean): Uint8Array<ArrayBuffer>;
  write(ids: Float64Array, isCsv: boolean): Uint8Array<ArrayBuffer>;
  groupBy(code: string, mostGroups: number): void;
  addToGroup(id: number): number | undefined;
  groups(mostAddresses: number, mostCharacters: number): Group[];
  writeGroups(isCsv: boolean): Uint8Array<ArrayBuffer>;
  free(): void;
}

export interface StoredRun {
  outline(): { calls: number; hasStreams: boolean };
  takeNotes(): RawNote[];
  queuedStreams(): number;
  next(sink: RowSink): Promise<boolean>;
  stopped(): Stop | undefined;
  cancel(): void;
  free(): void;
}

export interface RowSink {
  /** A message has a `seq`, and an outcome a `code`. `timeMs` is on the clock of `performance.now`. */
  stored(
    id: number,
    index: number,
    line: number | undefined,
    address: string,
    seq: number | undefined,
    code: number | undefined,
    sent: boolean,
    elapsedMs: number,
    timeMs: number,
    bytes: number,
  ): void;
}
