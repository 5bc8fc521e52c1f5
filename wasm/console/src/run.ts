// What the form hands to the views. All of it is plain data, so that it can be posted to a worker.
import type { JobInput, JobOptions } from "./engine/allcall.js";

/** The servers, and what is needed to talk to them. */
export interface Fleet {
  addresses: string[];
  /** The headers that were typed. They are never stored. */
  metadata: [name: string, value: string][];
  /** The types of the files that were loaded in the page, as an encoded `FileDescriptorSet`. */
  descriptorSet?: Uint8Array | undefined;
}

type NotPlain = "signal" | "drain" | "metadata" | "remedies" | "map" | "expect" | "next" | "each" | "select";

/** One press of Run. */
export interface Run {
  fleet: Fleet;
  method: string;
  /** The typed request or the loaded file. */
  rows: Required<Pick<JobInput, "name" | "requests">>;
  options: Omit<JobOptions, NotPlain>;
  /** Whether the rows are the messages of one stream, which goes to each address. */
  isOneStream?: boolean | undefined;
  /** A jq expression that each reply must meet, as the command's `--expect`. */
  expect?: string | undefined;
}

/** How a run ended. */
export interface Ending {
  /** Such as "Done: 4 of 5 calls succeeded". */
  text: string;
  succeeded: number;
  failed: number;
}
