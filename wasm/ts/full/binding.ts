// What the Rust binding in ../../src/full exports. Nothing here is public.
import type { Connections, EventSink, Fields } from "../binding.js";
import type { CheckedCall } from "../calls.js";
import type { Hint } from "../hints.js";
import type { Bytes, Stop } from "../outcome.js";
import type { Flow, StepStats } from "./flow.js";
import type { Graph, NodeStats } from "./graph.js";

/** What the generated glue exports. */
export interface Binding {
  Connections: new (settings: Fields) => Connections;
  Types: new (settings: Fields) => Types;
  Session: new (connections: Connections, settings: Fields, source: Uint8Array) => Session;
  Flow: new (name: string, text: string) => RawFlow;
  runComputation(connections: Connections, settings: Fields, sink: EventSink): Task<RawLiteral[]>;
  startJob(connections: Connections, types: Types, settings: Fields, wording: Wording): Task<JobRun>;
}

/** A client's schema. The garbage collector frees it. */
export interface Types {
  messages(connections: Connections, settings: Fields): Messages;
}

/** A call without its request. Reflection takes its headers and its timeout. */
export type Lookup = Pick<CheckedCall, "address" | "method" | "metadata" | "timeoutMs">;

/** Conversions to and from JSON text for one batch. */
export interface Messages {
  encode(call: Lookup, request: string): Promise<Uint8Array>;
  decode(call: Lookup, reply: Uint8Array, server: string): Promise<[json: string, ...warnings: string[]]>;
  detail(call: Lookup, typeUrl: string, value: Uint8Array): Promise<string>;
  rows(table: Fields): Promise<RowEncoder>;
  builder(reflect: boolean): Promise<Builder>;
  methods(): Promise<RawMethod[]>;
  cancel(): void;
  free(): void;
}

/** The garbage collector frees it. */
export interface RowEncoder {
  encode(cells: readonly string[]): Bytes;
}

/** Gives the message of a result row that has a hint. */
export interface Wording {
  message(problem: string, hint: Hint | ""): string;
}

export type StartJob = (settings: Fields, wording: Wording) => Task<JobRun>;

/** One of the caller's functions, over JSON text. It must not throw. */
export interface Stage {
  run(json: string): { results: string[] } | { code: number; message: string };
}

/** A job under way. Freeing it aborts its calls, once no `next` or `groups` is waiting. */
export interface JobRun {
  outline(): { calls: number; excluded: number; csvHeader: string };
  takeNotes(): RawNote[];
  /** Gives no rows at the end. Await it before calling it again. */
  next(): Promise<Progress<RawRow>>;
  /** In place of `next`: runs the job to its end. */
  groups(): Promise<Progress<RawGroup>>;
  cancel(): void;
  drain(): void;
  free(): void;
}

export interface Progress<Item> {
  items: Item[];
  stopped: Stop | undefined;
  ok: boolean;
}

export interface RawNote {
  problem: string;
  hint: Hint | "";
  isWarning: boolean;
}

export interface RawGroup {
  code: number;
  /** JSON. */
  value: string | undefined;
  problem: string;
  hint: Hint | "";
  count: number;
  addresses: string[];
}

export interface RawRow {
  jsonl: string;
  csv: string | undefined;
  problem: string;
  hint: Hint | "";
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
  drain(): void;
  free(): void;
}

/** A tensor's JSON, an array for a tuple, or `null` for a token. */
export type RawLiteral = string | RawLiteral[] | null;

/** A checked graph. The garbage collector frees it. */
export interface Session {
  outline(): Pick<Graph, "inputs" | "outputs" | "targets" | "nodes">;
  run(step: Fields): Task<{ outputs: string[]; stats: NodeStats[] }>;
}

/** A checked flow. The garbage collector frees it. */
export interface RawFlow {
  outline(): Omit<Flow, "run">;
  run(connections: Connections, types: Types, settings: Fields): Task<RawFlowRun>;
}

export interface RawFlowRun {
  /** JSON. */
  outputs: string;
  stats: StepStats[];
  notes: RawNote[];
}

/** A graph that is being built, whose values are numbers. The garbage collector frees it. */
export interface Builder {
  input(name: string, dtype: string, fallback: string | undefined): number;
  constant(json: string, dtype: string | undefined): number;
  numbers(json: string): number;
  call(step: Fields, addresses: number, sent: Uint32Array): Uint32Array;
  topK(values: number, count: number): Uint32Array;
  gather(values: number, positions: number): number;
  op(op: string, inputs: Uint32Array, attributes: Fields[]): Uint32Array;
  output(name: string, value: number): void;
  save(): Uint8Array;
}
