import { settingsOf } from "./client.js";
import { type Client, fullClientOf } from "./full/client.js";
import { CLIENT_OPTIONS, type ClientOptions } from "./full/options.js";
import init, * as binding from "./glue/full.js";
import { loader } from "./load.js";
import { checked } from "./options.js";

export type { Answer, Ask, Attribute, GraphBuilder, Operand, Value } from "./full/builder.js";
export type { Client, MethodInfo } from "./full/client.js";
export type { Flow, FlowOptions, FlowRun, StepStats } from "./full/flow.js";
export type { Graph, GraphNode, GraphOptions, NodeStats, Step, StepOptions } from "./full/graph.js";
export type { JobInput, JobOptions } from "./full/job.js";
export type { Json, Message } from "./full/json.js";
export type { ClientOptions, JsonOptions } from "./full/options.js";
export type { CellOptions, Table } from "./full/rows.js";
export type { Group, Job, JobMessage, JobOutcome, JobRow, Note } from "./full/running-job.js";
export type { ReplyStages, RequestStages } from "./full/stages.js";
export type { DataType, Scalar, Tensor, TensorLike } from "./full/tensor.js";
export type { Argument, Computation, Literal } from "./full/xla.js";
export type { FleetPolicies } from "./options.js";
export * from "./types.js";

// Bundlers find the file by this exact form.
const load = loader(init, () => new URL("./full.wasm", import.meta.url));

/**
 * Makes a client that takes plain objects as messages. Their types come from server reflection or a descriptor
 * set. The first client loads the WebAssembly.
 *
 * ```ts
 * const client = await createClient();
 * const outcomes = await client.gather({ address: shards, method: "demo.Shard/Search", request: { query: "tea" } });
 * ```
 */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  const defaults = checked(options, CLIENT_OPTIONS);
  await load(defaults.wasm);
  return fullClientOf(binding, new binding.Connections(settingsOf(defaults)), defaults);
}
