import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "allcall/full";
import { COMMAND, demoFleet, ROOT, temporaryFolder } from "./support/servers.js";

const fleet = await demoFleet();
const client = await createClient();

async function sum(dtype) {
  const builder = await client.graphBuilder();
  builder.output("c", builder.op("AddV2", [builder.input("a", dtype), builder.input("b", dtype, [3, 4])])[0]);
  return builder.build();
}

async function search(options) {
  const builder = await client.graphBuilder(fleet);
  const send = { query: builder.input("query", "string"), limit: 2 };
  const hits = builder.call({
    address: builder.input("shards", "string"),
    method: "demo.Shard/Search",
    send,
    want: ["titles"],
    ...options,
  });
  builder.output("titles", hits.fields.titles);
  if (options?.skipFailures) builder.output("codes", hits.codes);
  return builder.build();
}

test("a built graph runs steps at once, and tells its inputs, outputs and times", async () => {
  const graph = await sum("int32");
  assert.deepEqual(
    [graph.inputs.map(({ name, dtype }) => `${name} ${dtype}`), graph.outputs],
    [["a int32", "b int32"], ["c"]],
  );
  const [first, second] = await Promise.all([graph.run({ a: [1, 2] }), graph.run({ a: Int32Array.of(1), b: 1 })]);
  assert.deepEqual(first.outputs, { c: { dtype: "int32", shape: [2], values: [4, 6] } });
  assert.deepEqual(second.outputs.c.values, [2]);
  assert.equal(first.stats.find(({ op }) => op === "AddV2").bytes, 8);
});

test("64-bit integers and floats that JSON lacks come through unchanged", async () => {
  const large = 2n ** 62n + 1n;
  assert.deepEqual((await (await sum("int64")).run({ a: large })).outputs.c.values, [large + 3n, large + 4n]);
  const floats = [Number.NaN, -Infinity, -0, 0.5];
  const { outputs } = await (await sum("float64")).run({ a: floats, b: -0 });
  assert.deepEqual(outputs.c.values, floats);
});

test("strings come back as text, with their exact bytes where they are not printable", async () => {
  const builder = await client.graphBuilder();
  builder.output("same", builder.input("text", "string"));
  const graph = builder.build();
  const echo = async (text) => (await graph.run({ text })).outputs.same;
  assert.deepEqual((await echo(["two\nlines", "é"])).values, ["two\nlines", "é"]);
  const binary = await echo(Uint8Array.of(255, 0));
  assert.deepEqual([binary.shape, binary.base64], [[], ["/wA="]]);
  assert.deepEqual(await echo(binary), binary);
});

test("a failed call fails its step, unless failures are skipped", async () => {
  const feeds = { query: "tea", shards: [fleet[0], fleet[4]] };
  await assert.rejects((await search()).run(feeds), { name: "StatusError", status: "UNAVAILABLE" });
  const { outputs } = await (await search({ skipFailures: true })).run(feeds);
  assert.deepEqual([outputs.titles.shape, outputs.codes.values], [[2], [0, 14]]);
});

test("a step ends at its signal or its timeout", async () => {
  const [graph, feeds] = [await search(), { query: "tea", shards: [fleet[3]] }];
  await assert.rejects(graph.run(feeds, { signal: AbortSignal.timeout(20) }), { status: "CANCELLED" });
  await assert.rejects(graph.run(feeds, { timeoutMs: 20 }), { status: "DEADLINE_EXCEEDED" });
});

test("a saved graph gives the same in this package and, over gRPC, in the command", async () => {
  const saved = (await search()).save();
  const { outputs } = await client.loadGraph(saved).run({ query: "tea", shards: fleet.slice(0, 2) });
  const file = join(temporaryFolder(), "graph.pb");
  writeFileSync(file, saved);
  const feeds = ["--feed", 'query="tea"', "--feed", `shards=${JSON.stringify(fleet.slice(0, 2))}`];
  const line = execFileSync(COMMAND, ["graph", "run", file, ...feeds, "--fetch", "titles"]);
  assert.deepEqual(JSON.parse(line).outputs, outputs);
});

test("a text graph loads, also over several devices", async () => {
  const text = `
    node { name: "x" op: "Placeholder" device: "/cpu:0" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "Neg" input: "x" device: "/cpu:1" attr { key: "T" value { type: DT_FLOAT } } }`;
  const { outputs } = await client.loadGraph(text, { devices: 2 }).run({ x: 2 }, { fetches: ["y:0"] });
  assert.deepEqual(outputs["y:0"].values, [-2]);
});

test("what does not fit is refused with its cause", async () => {
  const [builder, other] = [await client.graphBuilder(fleet), await client.graphBuilder()];
  assert.throws(() => builder.call({ address: "a", method: "demo.Shard/Search", want: ["title"] }), /title/);
  assert.throws(() => builder.op("Frobnicate", []), /Frobnicate/);
  assert.throws(() => builder.output("x", other.constant(1)), /another builder/);
  assert.throws(() => client.loadGraph(Uint8Array.of(255, 255)), { status: "INVALID_ARGUMENT" });
  await assert.rejects((await sum("int32")).run({ a: 1.5 }), /feed `a`.*1\.5/);
  await assert.rejects((await sum("int32")).run({}), /\ba\b/);
});

test("a plain number takes the type of the inputs that it must match, and an axis stays an integer", async () => {
  const builder = await client.graphBuilder();
  const [x, big] = [builder.constant([2, 4], "float64"), builder.constant(5n)];
  const cases = [
    ["Add", [x, 0.1], "float64", [2.1, 4.1]],
    ["Sub", [1, x], "float64", [-1, -3]],
    ["RealDiv", [1, x], "float64", [0.5, 0.25]],
    ["Mul", [big, 2], "int64", [10n]],
    ["Add", [big, 2 ** 40], "int64", [2n ** 40n + 5n]],
    ["Mul", [1e300, x], "float64", [2e300, 4e300]],
    ["Sum", [x, 0], "float64", [6]],
    ["ConcatV2", [[1], [3], x, [5], 0], "float64", [1, 3, 2, 4, 5]],
    ["SelectV2", [[true, false], 7, x], "float64", [7, 4]],
    ["Add", [1, 2], "int32", [3]],
    ["Add", [1, 0.5], "float32", [1.5]],
    ["Add", [0.5, 1], "float32", [1.5]],
    ["Add", [1, 2 ** 40], "int64", [2n ** 40n + 1n]],
    ["Add", [[-Infinity, 1], 1], "float32", [-Infinity, 2]],
    ["Sqrt", [4], "float32", [2]],
  ];
  for (const [at, [op, inputs]] of cases.entries()) builder.output(`o${at}`, builder.op(op, inputs)[0]);
  const { outputs } = await builder.build().run();
  assert.deepEqual(
    Object.values(outputs).map(({ dtype, values }) => [dtype, values]),
    cases.map((one) => one.slice(2)),
  );
  assert.throws(() => builder.op("Add", [big, 0.5]), /input 1 of Add: .*0\.5/);
  assert.throws(() => builder.op("Add", [x, big]), /convert it with op\("Cast", .*"float64"/);
});

test("a Buffer is a typed array, and an empty array has the type that its place needs", async () => {
  const builder = await client.graphBuilder(fleet);
  const ask = { method: "demo.Shard/Search", want: ["titles"] };
  builder.output("bytes", builder.constant(Buffer.from([1, 2])));
  builder.output("nowhere", builder.call({ ...ask, address: [] }).fields.titles);
  builder.output("nothing", builder.call({ ...ask, address: fleet[0], send: { query: [] } }).fields.titles);
  builder.output("none", builder.gather(["a"], []));
  const empty = { dtype: "string", shape: [0], values: [] };
  const bytes = { dtype: "uint8", shape: [2], values: [1, 2] };
  assert.deepEqual((await builder.build().run()).outputs, { bytes, nowhere: empty, nothing: empty, none: empty });
});

test("a value that is missing is named, and an option that a graph would ignore is refused", async () => {
  const builder = await client.graphBuilder(fleet);
  const ask = { address: fleet[0], method: "demo.Shard/Search" };
  assert.throws(() => builder.call({ ...ask, send: { query: undefined } }), /field `query`: .*not undefined/);
  assert.throws(() => builder.call({ ...ask, send: { query: 7 } }), /field `query`/);
  assert.throws(() => builder.op("Add", [1, undefined]), /input 1 of Add: .*not undefined/);
  assert.throws(() => builder.output("o", undefined), /output `o`: .*not undefined/);
  const graph = await sum("int32");
  await assert.rejects(graph.run({ a: undefined }), /feed `a`: .*not undefined/);
  for (const [name, value] of Object.entries({ spread: true, quorum: 1, stopOnError: true })) {
    const refusal = { status: "INVALID_ARGUMENT", message: new RegExp(`\`${name}\` must be left out for a graph`) };
    assert.throws(() => builder.build({ [name]: value }), refusal);
    assert.throws(() => client.loadGraph(graph.save(), { [name]: value }), refusal);
  }
});

test("a step fetches every output of the last nodes by default, and leaves the targets alone", async () => {
  const graph = client.loadGraph(`
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
    node { name: "distinct" op: "Unique" input: "x" attr { key: "T" value { type: DT_INT32 } } }
    node { name: "done" op: "NoOp" }`);
  assert.deepEqual([graph.outputs, graph.targets], [["distinct", "distinct:1"], ["done"]]);
  const { outputs, stats } = await graph.run({ x: [7, 7] });
  assert.deepEqual([outputs.distinct.values, outputs["distinct:1"].values], [[7], [0, 0]]);
  assert.ok(!stats.some(({ node }) => node === "done"));
  assert.deepEqual((await graph.run({}, { targets: graph.targets })).outputs, {});
});

test("a step by default first initializes the variables, once", async () => {
  const graph = client.loadGraph(
    readFileSync(join(ROOT, "tests/fixtures/tensorflow/graphs/variable_counter/graph.pb")),
  );
  await assert.rejects(graph.run({ by: 2 }, { fetches: graph.outputs }), { status: "NOT_FOUND" });
  const count = async () => (await graph.run({ by: 2 })).outputs.out_value.values;
  assert.deepEqual([await count(), await count()], [[2], [4]]);
});

test("an error of a built graph names the call and the field", async () => {
  const message = /call of demo.Shard\/Search: the field `query` needs one value/;
  await assert.rejects((await search()).run({ query: ["a", "b", "c"], shards: fleet.slice(0, 2) }), { message });
  await assert.rejects(search({ send: { "query.text": "a" } }), /the field before `text` is not a message/);
});
