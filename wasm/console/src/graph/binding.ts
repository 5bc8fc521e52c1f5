// What wasm/src/console exports for the Graph view.
import type { Connections, Fields } from "../../../ts/binding.js";
import type { RawNote, Task, Types } from "../../../ts/full/binding.js";
import type { Edge, StepReport } from "./model.js";

export type ReadGraphFile = (name: string, bytes: Uint8Array) => string | Uint8Array;

export interface EditedFlow {
  outline(): FlowOutline;
  run(connections: Connections, types: Types, settings: Fields): Task<RawRun>;
  free(): void;
}

export interface OpenedGraph {
  outline(): GraphOutline;
  run(step: Fields): Task<RawRun>;
  free(): void;
}

export type EditedFlowClass = new (text: string) => EditedFlow;
export type OpenedGraphClass = new (connections: Connections, settings: Fields, source: Uint8Array) => OpenedGraph;

export interface FlowOutline {
  description: string | undefined;
  /** `fallback` is the JSON of the default. */
  inputs: { name: string; fallback: string | undefined; description: string | undefined; isSecret: boolean }[];
  steps: { name: string; method: string; line: number }[];
  outputs: string[];
  /** Between positions among the inputs, the steps and the outputs, in that order. */
  edges: Edge[];
}

export interface GraphOutline {
  inputs: { name: string; dtype: string | undefined; shape: string | undefined; isOptional: boolean }[];
  outputs: string[];
  targets: string[];
  initializers: string[];
  nodes: { name: string; op: string; methods: string[] }[];
  edges: Edge[];
}

export interface RawRun {
  outputs?: [name: string, json: string][];
  error?: Error | undefined;
  failedOutput?: string | undefined;
  steps?: (Omit<StepReport, "failures"> & { failures: { address: string; status: string; error: Error }[] })[];
  notes?: RawNote[];
}
