// Every export and option of `allcall/full` 0.1.0, as a program of that time used it. This must always compile.
import type * as small from "allcall";
import type * as full from "allcall/full";
import { createClient, StatusError } from "allcall/full";
import { batchOptions, clientOptions, graphPolicies, is, policies } from "./small.js";

/** The types that both entries export. */
export const shared = (
  types: [full.Batch, full.BatchOptions, full.Call, full.Calls, full.Detail, full.Failure, full.Metadata, full.Outcome],
  more: [full.Policies, full.Running<1>, full.Status, full.Stop, full.StreamEnd, full.StreamEvent, full.StreamMessage],
  success: full.Success,
): [
  [
    small.Batch,
    small.BatchOptions,
    small.Call,
    small.Calls,
    small.Detail,
    small.Failure,
    small.Metadata,
    small.Outcome,
  ],
  [small.Policies, small.Running<1>, small.Status, small.Stop, small.StreamEnd, small.StreamEvent, small.StreamMessage],
  small.Success,
] => [types, more, success];
is<small.StatusError>(new StatusError(3, "message"));

const bytes = new Uint8Array();
const json = { protoNames: true, defaultValues: true, lenient: true, bytes: "hex" } satisfies full.JsonOptions;
is<full.JsonOptions["bytes"][]>(["base64", "text", "hex"]);
const options = { ...clientOptions, ...json, descriptorSet: bytes, reflection: true } satisfies full.ClientOptions;
is<full.Client>(await createClient());
const client = await createClient(options);

const message = is<full.Message>({ values: is<full.Json[]>([null, true, 1, "a", [], {}]) });
const call = { address: "a", method: "a.B/C", request: { message, when: new Date(), big: 1n } };
const all = { ...batchOptions, ...json };
is<full.Outcome<full.Message>>(await client.call(call, all));
is<full.Outcome<full.Message>[]>(await client.gather([call], all));
is<full.Message[]>(await client.responses(call, all));
is<Uint8Array[]>(await client.responses({ ...call, request: bytes }));
is<full.Running<full.Outcome<full.Message>>>(client.scatter(call, all));
is<full.Running<full.StreamEvent<full.Message>>>(client.streams(call, all));

is<full.MethodInfo[][]>([await client.methods(), await client.methods("a")]);
for (const method of await client.methods(["a"], policies)) {
  is<string[]>([method.name, method.input, method.output]);
  is<[boolean, boolean, full.Message]>([method.clientStreaming, method.serverStreaming, method.template]);
}

const table = is<full.Table>({ method: "a.B/C", header: ["id"] });
is<full.Table>({ ...table, address: ["a"], decimalMark: "point", dateOrder: "dmy", utcOffset: "+01:00" });
is<full.Table>({ ...table, address: "a", decimalMark: "comma", dateOrder: "mdy" });
is<full.Table["decimalMark"]>("either");
is<Uint8Array>((await client.rowEncoder(table, { ...policies, ...json }))(["1"] as const));

is<full.DataType[]>(["float32", "float64", "int8", "int16", "int32", "int64"]);
is<full.DataType[]>(["uint8", "uint16", "uint32", "uint64", "bool", "string"]);
const tensor = is<full.Tensor>({
  dtype: "int32",
  shape: [],
  values: is<full.Scalar[]>([1, 1n, "a", true]),
  base64: [],
});
is<full.TensorLike[]>([1, [[1n]], new Float32Array(), tensor, { values: [[1]] }, { base64: ["YQ=="] }]);

is<full.GraphBuilder>(await client.graphBuilder());
const builder = await client.graphBuilder(["a"], policies);
const value = is<full.Value>(builder.input("name", "string", "fallback"));
is<full.Value[]>([builder.input("name", "int32"), builder.constant(1), builder.constant([1], "int64")]);
is<full.Operand[]>([value, 1, tensor]);
const ask = is<full.Ask<"id">>({
  address: value,
  method: "a.B/C",
  send: { id: 1, name: value },
  want: ["id"],
  skipFailures: true,
  timeoutMs: 1,
});
const answer = is<full.Answer<"id">>(builder.call(ask));
is<full.Value[]>([answer.fields.id, answer.addresses, answer.codes, answer.messages]);
is<full.Value>(builder.call({ address: "a", method: "a.B/C", want: ["inferred"] }).fields.inferred);
is<{ values: full.Value; indices: full.Value }>(builder.topK(value, 1));
is<full.Value>(builder.gather(value, [0]));
is<full.Attribute[]>([1, true, "a", [1], { float: 1 }, { type: "int32" }]);
is<full.Value[][]>([builder.op("Neg", [value]), builder.op("Cast", [1], { DstT: { type: "int64" } })]);
builder.output("name", value);

const graphOptions = { ...graphPolicies, devices: 2 } satisfies full.GraphOptions;
is<full.Graph[]>([builder.build(), builder.build(graphOptions), client.loadGraph("text")]);
const graph = client.loadGraph(bytes, graphOptions);
is<readonly { name: string; dtype: full.DataType }[]>(graph.inputs);
is<readonly string[]>(graph.outputs);
is<readonly { name: string; op: string; inputs: string[] }[]>(is<readonly full.GraphNode[]>(graph.nodes));
is<Uint8Array<ArrayBuffer>>(graph.save());
is<full.Step>(await graph.run());
const stepOptions = is<full.StepOptions>({ fetches: ["a"], targets: ["b"], timeoutMs: 1, signal: policies.signal });
const step = await graph.run({ name: tensor }, stepOptions);
for (const { dtype, shape, values, base64 } of Object.values(is<Record<string, full.Tensor>>(step.outputs))) {
  is<[string, number[], (number | bigint | string | boolean)[], string[] | undefined]>([dtype, shape, values, base64]);
}
for (const stats of is<full.NodeStats[]>(step.stats)) {
  is<{ node: string; op: string; device: string; startMs: number; elapsedMs: number; bytes: number }>(stats);
}

const computation = is<full.Computation>({ address: "a", computation: bytes });
const withArguments = { address: ["a"], computation: bytes, arguments: is<full.Argument[]>([1, null, [tensor, [1]]]) };
is<full.Outcome<full.Literal>[][]>([await client.run(computation), await client.run(withArguments, policies)]);
is<full.Literal[]>([tensor, [tensor, []], null]);
