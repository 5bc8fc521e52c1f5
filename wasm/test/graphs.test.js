import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "allcall/full";
import { COMMAND, demoFleet, temporaryFolder } from "./support/servers.js";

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
