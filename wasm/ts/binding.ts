// What the Rust binding in ../src exports and expects. Nothing here is public.

import type { Decoded } from "./codec.js";
import type { Hint } from "./hints.js";
import type { Signal } from "./host.js";
import type { ProtobufEs } from "./method.js";
import type { AnyBatchOptions, FleetPolicies } from "./options.js";
import type { StatusError } from "./status.js";
import type { Tag } from "./tag.js";

/** An object whose properties the binding reads by name. */
export type Fields = object;

/** The checked options of a batch, merged with its client's. */
export interface Settings extends Omit<AnyBatchOptions, "metadata" | "retryOn">, FleetPolicies {
  /** One bit for each code. */
  retryOn: number | undefined;
  signals: readonly Signal[];
  drains: readonly Signal[];
  /** Names and values in turn. */
  metadata: readonly string[];
  /** Gives all the headers for one attempt, or a failure. */
  metadataSource: { fresh(): Promise<{ metadata: readonly string[] } | StatusError> } | undefined;
  protobuf?: ProtobufEs | undefined;
  streams?: boolean;
}

/** The calls of a batch, as the binding pulls them. No method may throw. */
export interface CallSource {
  /** The next call; `undefined` while it is not ready, and `null` after the last. */
  pull(): Fields | undefined | null;
}

/** Decodes each reply of one call, before the core counts it as a success. */
export interface ReplyCheck {
  /** The reply is a view that lasts for the one call. */
  check(reply: Uint8Array, server: string): Promise<Decoded | StatusError>;
}

/** Takes what a batch yields. Byte arrays are views that last for the one call. No method may throw. */
export interface EventSink {
  /** There may be more to poll for. */
  wake(): void;
  /** Comes before each message and outcome. */
  attached(tag: Tag | undefined, decoded: Decoded | undefined): void;
  message(index: number, address: string, seq: number, response: Uint8Array): void;
  /** Comes before the outcome that it belongs to, as does `header`. */
  detail(typeUrl: string, value: Uint8Array): void;
  header(isTrailer: boolean, name: string, value: string): void;
  outcome(
    index: number,
    address: string,
    method: string,
    code: number,
    problem: string,
    hint: Hint | "",
    response: Uint8Array,
    sent: boolean,
    attempts: number,
    elapsedMs: number,
  ): void;
}

/** Connections that batches share. The garbage collector frees them. */
export interface Connections {
  start(settings: Fields, source: CallSource, sink: EventSink): Run;
  free(): void;
}

/** One batch. Freeing it aborts its calls. */
export interface Run {
  /** Hands some events to the sink, or arranges a `wake`. Returns false once the batch is over. */
  poll(): boolean;
  cancel(): void;
  /** The small entry's has none. */
  drain?(): void;
  stopped(): string | undefined;
  free(): void;
}

export type Init = (options: { module_or_path: unknown }) => Promise<unknown>;
