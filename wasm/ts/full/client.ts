import { checkedAddress } from "../addresses.js";
import type { Connections, Settings } from "../binding.js";
import { type Client as BaseClient, clientOf, settingsOf } from "../client.js";
import type { Codec } from "../codec.js";
import { withDescriptors } from "../descriptors.js";
import { checked, type FleetPolicies, type Policies } from "../options.js";
import type { Bytes, Outcome } from "../outcome.js";
import { stopBy } from "../signals.js";
import { mustBe } from "../status.js";
import type { Binding, Messages } from "./binding.js";
import { builderOf, type GraphBuilder } from "./builder.js";
import { schemaCodec } from "./codec.js";
import { type Flow, flowOf } from "./flow.js";
import { GRAPH_OPTIONS, type Graph, type GraphOptions, loadGraph } from "./graph.js";
import { JOB_OPTIONS, type JobInput, type JobOptions, jobOf } from "./job.js";
import type { Message } from "./json.js";
import {
  BATCH_OPTIONS,
  type ClientOptions,
  FLEET_POLICIES,
  JSON_OPTIONS,
  type JsonOptions,
  POLICIES,
} from "./options.js";
import { encodeWith, TABLE, type Table, tableFields } from "./rows.js";
import type { Job } from "./running-job.js";
import { type Computation, type Literal, run } from "./xla.js";

type Addresses = string | readonly string[];

/** A method, as a schema describes it. */
export interface MethodInfo {
  /** `package.Service/Method`. */
  name: string;
  /** The full name of its request's type. */
  input: string;
  /** The full name of its reply's type. */
  output: string;
  clientStreaming: boolean;
  serverStreaming: boolean;
  /** A valid request to edit, with a zero value in each field. */
  template: Message;
}

/** A client whose requests may be plain objects, and then so are their responses. */
export interface Client extends BaseClient<Message, FleetPolicies & JsonOptions, object> {
  /** The methods of the descriptor set, and those of the first address that answers reflection. */
  methods(address?: Addresses, options?: Policies): Promise<MethodInfo[]>;

  /**
   * Makes a job of the rows of a file, JSON or a table, as the command does. It rejects if no call could succeed, as
   * for an unknown method or a header that does not fit. A row that does not fit fails alone.
   *
   * ```ts
   * const job = await client.job({ address, method, requests: bytes, name: "keys.csv" });
   * for await (const row of job) output.write(row.jsonl);
   * ```
   *
   * `Reply` and `Row` are the types that the job's functions take a reply and a row for. Nothing checks them.
   */
  job<Reply = Message, Item = Reply, Row = Message>(
    input: JobInput,
    options: JobOptions<Reply, Item, Row[]> & ({ batch: number } | { batchBytes: number }),
  ): Promise<Job>;
  job<Reply = Message, Item = Reply, Row = Message>(
    input: JobInput,
    options?: JobOptions<Reply, Item, Row>,
  ): Promise<Job>;

  /**
   * An `encode` option for the rows of a spreadsheet. The header names fields in any letter case,
   * with dots for nested ones, and the schema types each cell. Rejects for an unknown column.
   *
   * ```ts
   * const encode = await client.rowEncoder({ address, method, header: ["Key", "Value"] });
   * await client.gather({ address, method, request: [["007", "Bond"]] }, { encode });
   * ```
   */
  rowEncoder(table: Table, options?: Policies & JsonOptions): Promise<(cells: readonly string[]) => Bytes>;

  /**
   * Reads a flow in YAML or JSON, and throws with the line of any fault. `name` is what messages call it.
   *
   * ```ts
   * const { outputs } = await client.loadFlow(text).run({ router, query: "tea" });
   * ```
   */
  loadFlow(text: string, name?: string): Flow;

  /**
   * Starts a graph of calls. Its methods' types come from the descriptor set, or by reflection from `address`.
   *
   * ```ts
   * const graph = await client.graphBuilder(shards);
   * const hits = graph.call({ address: shards, method, send: { query: graph.input("query", "string") }, want: ["scores"] });
   * graph.output("best", graph.topK(hits.fields.scores, 10).values);
   * const { outputs } = await graph.build().run({ query: "tea" });
   * ```
   */
  graphBuilder(address?: Addresses, options?: Policies): Promise<GraphBuilder>;

  /** Checks a binary or text `GraphDef`, and throws if it cannot run. Its `grpc` calls use the client's protocol. */
  loadGraph(graph: Uint8Array | string, options?: GraphOptions): Graph;

  /**
   * Runs an XLA computation on each server, and returns an outcome for each once its handles are
   * released. A whole run counts as one call. It rejects if the arguments do not fit.
   *
   * ```ts
   * const [outcome] = await client.run({ address, computation: module, arguments: [[1, 2], [3, 4]] });
   * ```
   */
  run(computation: Computation, options?: Policies & FleetPolicies): Promise<Outcome<Literal>[]>;
}

/** `extend` adds what only some hosts can do to the codec of each batch. */
export function fullClientOf(
  binding: Binding,
  connections: Connections,
  defaults: ClientOptions,
  extend = (codec: Codec) => codec,
): Client {
  const types = new binding.Types(defaults);
  const open = (settings: Settings, addresses: readonly string[]) =>
    types.messages(connections, { ...settings, addresses });
  const codecFor = (settings: Settings) =>
    extend(
      withDescriptors(
        schemaCodec(settings, (addresses) => open(settings, addresses)),
        settings,
      ),
    );

  function load(graph: Uint8Array | string, options: GraphOptions = {}): Graph {
    const settings = settingsOf(defaults, checked(options, GRAPH_OPTIONS));
    return loadGraph((source) => new binding.Session(connections, settings, source), graph, settings);
  }

  /** Runs `work` on a schema whose reflection goes to `address`, until it ends or a signal is aborted. */
  async function withMessages<Result>(
    address: Addresses,
    options: Policies,
    work: (messages: Messages) => Promise<Result>,
  ) {
    const addresses = [address].flat().map(checkedAddress);
    const settings = settingsOf(defaults, checked(options, { ...POLICIES, ...JSON_OPTIONS }));
    const messages = open(settings, addresses);
    const stopListening = stopBy(settings, messages);
    try {
      return await work(messages);
    } finally {
      stopListening();
      messages.free();
    }
  }

  return {
    ...clientOf<Message, FleetPolicies & JsonOptions, object>(connections, defaults, BATCH_OPTIONS, codecFor),

    async job(input: JobInput, options: object = {}) {
      const settings = settingsOf(defaults, checked(options, JOB_OPTIONS));
      return jobOf((fields, wording) => binding.startJob(connections, types, fields, wording), input, settings);
    },

    async run(computation, options = {}) {
      const settings = settingsOf(defaults, checked(options, { ...POLICIES, ...FLEET_POLICIES }));
      return run((fields, sink) => binding.runComputation(connections, fields, sink), computation, settings);
    },

    async graphBuilder(address = [], options = {}) {
      const builder = await withMessages(address, options, (messages) => messages.builder(address.length > 0));
      return builderOf(builder, load);
    },

    loadGraph: load,

    loadFlow(text, name = "the flow") {
      if (typeof text !== "string") throw mustBe("a flow", "a string", text);
      const flow = new binding.Flow(String(name), text);
      return flowOf(
        flow,
        (settings) => flow.run(connections, types, settings),
        (options) => settingsOf(defaults, options),
      );
    },

    async methods(address = [], options = {}) {
      const methods = await withMessages(address, options, (messages) => messages.methods());
      return methods.map((method) => ({ ...method, template: JSON.parse(method.template) }));
    },

    async rowEncoder(table, options = {}) {
      const fields = tableFields(checked(table, TABLE));
      const encoder = await withMessages(table.address ?? [], options, (messages) => messages.rows(fields));
      return encodeWith(encoder);
    },
  };
}
