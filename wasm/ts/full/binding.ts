// What the Rust binding in ../../src/full exports. Nothing here is public.
import type { Connections, Fields } from "../binding.js";

/** A client's schema. The garbage collector frees it. */
export interface Types {
  messages(connections: Connections, settings: Fields): Messages;
}

/** A method, and where to ask about it if not at the batch's addresses. */
export interface Lookup {
  method: string;
  addresses: string[];
}

/** Conversions to and from JSON text for one batch. */
export interface Messages {
  encode(call: Lookup, request: string): Promise<Uint8Array>;
  decode(call: Lookup, reply: Uint8Array): Promise<string>;
  detail(typeUrl: string, value: Uint8Array): Promise<string>;
  rows(table: Fields): Promise<{ encode(cells: readonly string[]): Uint8Array }>;
  methods(): Promise<RawMethod[]>;
  cancel(): void;
  free(): void;
}

export interface RawMethod {
  name: string;
  input: string;
  output: string;
  clientStreaming: boolean;
  serverStreaming: boolean;
  template: string;
}

/** Work that has begun. */
export interface Task<Result> {
  result(): Promise<Result>;
  cancel(): void;
  free(): void;
}

/** A tensor's JSON, an array for a tuple, or `null` for a token. */
export type RawLiteral = string | RawLiteral[] | null;
