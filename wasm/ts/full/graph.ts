import type { Settings } from "../binding.js";
import { isRaw } from "../codec.js";
import type { Signal } from "../host.js";
import {
  COUNT,
  checked,
  type FleetPolicies,
  forFleetPolicies,
  isRecord,
  MILLISECONDS,
  type Policies,
  type Rule,
  type Rules,
  SIGNAL,
} from "../options.js";
import type { Bytes } from "../outcome.js";
import { about, mustBe } from "../status.js";
import type { Session } from "./binding.js";
import { POLICIES, TEXTS } from "./options.js";
import { finish } from "./task.js";
import { asStrings, type DataType, type Tensor, type TensorLike, tensorFromJson, tensorToJson } from "./tensor.js";

/** One node of a graph. */
export interface GraphNode {
  name: string;
  op: string;
  /** The nodes that it waits for. */
  inputs: string[];
}

/** One run of one node. Times are from the start of the step. */
export interface NodeStats {
  node: string;
  op: string;
  device: string;
  startMs: number;
  elapsedMs: number;
  /** The size of its outputs. */
  bytes: number;
}

/** The options of a graph. Its calls keep to the policies. */
export interface GraphOptions
  extends Omit<Policies, "spread" | "quorum" | "stopOnError">,
    Pick<FleetPolicies, "pollMs"> {
  /** How many CPU devices its nodes may be placed on. Defaults to 1. */
  devices?: number | undefined;
}

/** A graph's nodes say where each call goes, and what a failure does. So do a flow's steps. */
const NOT_FOR_GRAPHS: Rule = ["left out for a graph or a flow", () => false];

export const CALL_OPTIONS: Rules<Omit<GraphOptions, "devices"> & Policies> = {
  ...POLICIES,
  ...forFleetPolicies(NOT_FOR_GRAPHS),
  pollMs: MILLISECONDS,
  spread: NOT_FOR_GRAPHS,
  quorum: NOT_FOR_GRAPHS,
  stopOnError: NOT_FOR_GRAPHS,
};

export const GRAPH_OPTIONS: Rules<GraphOptions & Policies> = { ...CALL_OPTIONS, devices: COUNT };

/** The options of one step. */
export interface StepOptions {
  /**
   * The tensors to compute, as `node` or `node:1`. Defaults to the graph's outputs, unless there are targets. A step
   * with neither first runs the targets that initialize variables, if no variable has a value yet.
   */
  fetches?: readonly string[] | undefined;
  /** Nodes to run for their effect. */
  targets?: readonly string[] | undefined;
  /** The time for the whole step. Defaults to no limit. */
  timeoutMs?: number | undefined;
  /** Stops the step and its calls. */
  signal?: Signal | undefined;
}

/** What a step gave. */
export interface Step {
  /** The fetches, by the names that were asked for. */
  outputs: Record<string, Tensor>;
  /** The nodes that ran. */
  stats: NodeStats[];
}

/** A checked graph of calls, in TensorFlow's `GraphDef` format. Any number of its steps may run at once. */
export interface Graph {
  readonly inputs: readonly { name: string; dtype: DataType }[];
  /** The tensors that a step fetches by default, as `node` or `node:1`. */
  readonly outputs: readonly string[];
  /** The nodes at its ends that have no value. A step runs one only if its `targets` name it. */
  readonly targets: readonly string[];
  readonly nodes: readonly GraphNode[];
  /** Runs one step. It rejects with a `StatusError` if a node fails. */
  run(feeds?: Readonly<Record<string, TensorLike>>, options?: StepOptions): Promise<Step>;
  /** The `GraphDef`, which `loadGraph` and `allcall graph run` read. */
  save(): Bytes;
}

const STEP_OPTIONS: Rules<StepOptions> = { fetches: TEXTS, targets: TEXTS, timeoutMs: MILLISECONDS, signal: SIGNAL };

export function loadGraph(
  open: (source: Uint8Array) => Session,
  graph: Uint8Array | string,
  settings: Settings,
): Graph {
  if (!isRaw(graph)) throw mustBe("a graph", "a Uint8Array or a string", graph);
  const source = typeof graph === "string" ? new TextEncoder().encode(graph) : new Uint8Array(graph);
  const session = open(source);
  const { signals } = settings;
  const outline = session.outline();
  const stringInputs = new Set(
    outline.inputs.flatMap(({ name, dtype }) => (dtype === "string" ? [name, `${name}:0`] : [])),
  );
  return {
    ...outline,

    async run(feeds = {}, options = {}) {
      if (!isRecord(feeds)) throw mustBe("the feeds", "an object of tensors by name", feeds);
      const unfed = outline.outputs.filter((name) => !Object.hasOwn(feeds, name) && !Object.hasOwn(feeds, `${name}:0`));
      const { targets, fetches = targets ? [] : unfed, signal, timeoutMs } = checked(options, STEP_OPTIONS);
      const values = Object.entries(feeds).map(([name, value]) =>
        about(`feed \`${name}\``, () => tensorToJson(stringInputs.has(name) ? asStrings(value) : value)),
      );
      const initializes = fetches === unfed && targets === undefined;
      const task = session.run({ feeds: Object.keys(feeds), values, fetches, targets, initializes, timeoutMs });
      const { outputs, stats } = await finish(task, { signals: signal ? [...signals, signal] : signals });
      return { outputs: Object.fromEntries(outputs.map((json, at) => [fetches[at], tensorFromJson(json)])), stats };
    },

    save: () => source.slice(),
  };
}
