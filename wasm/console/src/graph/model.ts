// What the Graph view and its worker tell each other. A flow and a GraphDef look alike here.
import type { Fleet } from "../run.js";

/** The text of a flow, or the bytes of a GraphDef. */
export type Source = string | Uint8Array;

export interface Problem {
  message: string;
  /** In a flow's text. */
  line?: number | undefined;
}

export interface Outline {
  description: string;
  inputs: Input[];
  outputs: string[];
  targets: Target[];
  picture: Picture;
  /** With the nodes that `picture` leaves out, if there are any. */
  fullPicture?: Picture | undefined;
}

export interface Input {
  name: string;
  /** What an empty field shows. */
  placeholder: string;
  description: string;
  /** Whether headers read it, so that its value must not be stored. */
  isSecret: boolean;
}

export interface Target {
  name: string;
  runsByDefault: boolean;
  isInitializer: boolean;
}

/** The positions of two nodes, and whether the edge only orders them. */
export type Edge = [from: number, to: number, onlyOrders: boolean];

export interface Picture {
  nodes: PictureNode[];
  edges: Edge[];
  /** Why there are no nodes, for a graph that is too large to draw. */
  refusal?: string;
}

export interface PictureNode {
  kind: "input" | "call" | "op" | "output";
  name: string;
  /** Its method or its op. Empty for a flow's input or output. */
  label: string;
  /** The name of its step in a report. A flow's inputs and outputs have none. */
  step?: string;
  line?: number;
}

export interface RunRequest {
  fleet: Fleet;
  /** As they were typed. */
  inputs: [name: string, text: string][];
  fetches: string[];
  targets: string[];
}

/** How a run went, whether it succeeded, failed or was cancelled. */
export interface Report {
  elapsedMs: number;
  outputs: Output[];
  steps: StepReport[];
  notes: string[];
  problem?: Problem | undefined;
  /** The flow's output whose expression failed. */
  failedOutput?: string | undefined;
}

export interface StepReport {
  name: string;
  methods: string[];
  /** A step is `stopped` if it was still running when the run ended. */
  ending: "done" | "stopped" | "failed" | "cancelled";
  elapsedMs: number;
  /** More than one in a loop. */
  runs: number;
  calls: number;
  failed: number;
  /** The first of those that failed. */
  failures: FailedCall[];
}

export interface FailedCall {
  address: string;
  status: string;
  message: string;
}

export interface Output {
  name: string;
  /** Its type and size. */
  summary: string;
  /** Its text for reading, in pieces that are quick to show. */
  pages: Blob[];
  /** As the command prints it. */
  json: Blob;
}
