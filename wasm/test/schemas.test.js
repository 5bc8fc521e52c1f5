import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import {
  FileDescriptorSetSchema,
  file_google_protobuf_timestamp,
  StringValueSchema,
  FieldDescriptorProto_Type as Type,
} from "@bufbuild/protobuf/wkt";
import { createClient } from "allcall/full";
import { etcdDescriptorSet } from "./support/etcd.js";
import { collect } from "./support/scripts.js";
import { demoFleet, PACKAGE } from "./support/servers.js";

const fleet = await demoFleet();
const [address, , , , dead] = fleet;
const client = await createClient();

test("plain objects go out and come back by reflection, which a dead first address does not stop", async () => {
  const outcomes = await client.gather({ address: fleet.toReversed(), method: "demo.Fleet/Status", request: {} });
  const answers = outcomes.map((outcome) => outcome.response?.name ?? outcome.status);
  assert.deepEqual(answers, ["UNAVAILABLE", "dee", "cyd", "bob", "ada"]);
});

test("a schema is fetched once for a client", async () => {
  const paths = [];
  const counting = await createClient({ fetch: (url, init) => paths.push(url) && fetch(url, init) });
  const batch = { address, method: "demo.Fleet/Status", request: Array(5).fill({}) };
  await counting.responses(batch);
  const first = paths.splice(0);
  await counting.responses(batch);
  assert.ok(first.some((path) => path.includes("ServerReflection")));
  assert.equal(paths.length, 5);
});

test("a request that does not fit fails alone, and names its field", async () => {
  const request = [{ query: "tea", limit: 2n }, { qeury: "tea" }, { limit: Number.NaN }];
  const [good, misspelt, notNumber] = await client.gather({ address, method: "demo.Shard/Search", request });
  assert.equal(good.response.titles.length, 2);
  assert.deepEqual([misspelt.status, misspelt.sent, notNumber.status], ["INVALID_ARGUMENT", false, "INVALID_ARGUMENT"]);
  assert.match(misspelt.message, /qeury.*query/);
  assert.ok((await client.call({ address, method: "demo.Shard/Search", request: request[1] }, { lenient: true })).ok);
  await assert.rejects(client.gather({ address, method: "a.B/C", request: new ArrayBuffer(1) }), /not an ArrayBuffer/);
});

test("where no server can be reached for the schema, each call still gets its outcome", async () => {
  const fresh = await createClient();
  const outcomes = await fresh.gather({ address: dead, method: "demo.Fleet/Status", request: [{}, {}] });
  assert.deepEqual(
    outcomes.map(({ status, sent }) => `${status} ${sent}`),
    Array(2).fill("UNAVAILABLE false"),
  );
});

test("a signal also cancels a reflection that hangs", async () => {
  const controller = new AbortController();
  const hang = () => new Promise(() => setTimeout(() => controller.abort()));
  const stuck = await createClient({ fetch: hang, timeoutMs: 0, signal: controller.signal });
  const outcomes = await stuck.gather({ address, method: "demo.Fleet/Status", request: [{}, {}] });
  assert.deepEqual(
    outcomes.map(({ status }) => status),
    ["CANCELLED", "CANCELLED"],
  );
});

test("error details are decoded", async () => {
  const outcome = await client.call({ address, method: "demo.Store/Get", request: { key: "absent" } });
  assert.equal(outcome.status, "NOT_FOUND");
  assert.equal(outcome.details[0].decoded["@type"], outcome.details[0].typeUrl);
});

test("streams and lazy inputs take plain objects", async () => {
  async function* calls() {
    yield { address, method: "demo.Logs/Tail", request: { lines: 2 } };
  }
  const events = await collect((await createClient()).streams(calls()));
  assert.deepEqual(
    events.map((event) => event.status ?? typeof event.response.message),
    ["string", "string", "OK"],
  );
});

test("bytes and the caller's own codec bypass the schema, wholly or in part", async () => {
  await client.responses({ address, method: "demo.Store/Put", request: { key: "k", value: "v" } });
  // A `Get` request and its reply both start with the key, as a `StringValue` does with its value.
  const call = { address, method: "demo.Store/Get", request: create(StringValueSchema, { value: "k" }) };
  const encode = (message) => toBinary(StringValueSchema, message);
  const decode = (bytes) => fromBinary(StringValueSchema, bytes).value;
  assert.equal((await client.call(call, { encode, decode })).response, "k");
  assert.equal((await client.call(call, { encode })).response.value, "v");
  assert.equal((await client.call({ ...call, request: { key: "k" } }, { decode })).response, "k");
  assert.equal(decode((await client.call({ ...call, request: encode(call.request) })).response), "k");
});

test("methods are listed from reflection or from a descriptor set", async () => {
  const tail = (await client.methods([dead, address])).find(({ name }) => name === "demo.Logs/Tail");
  assert.deepEqual([tail.serverStreaming, tail.template], [true, { lines: 0 }]);
  const local = await createClient({ descriptorSet: etcdDescriptorSet });
  assert.deepEqual(
    (await local.methods()).map(({ name }) => name),
    ["etcdserverpb.KV/Put", "etcdserverpb.KV/Range"],
  );
  await assert.rejects(client.methods(dead), { status: "UNAVAILABLE" });
  await assert.rejects(createClient({ descriptorSet: Uint8Array.of(255) }), { status: "INVALID_ARGUMENT" });
});

test("a spreadsheet's cells are typed by the schema, and a row that does not fit fails alone", async () => {
  const to = { address, method: "demo.Shard/Search" };
  const encode = await (await createClient()).rowEncoder({ ...to, header: [" Query", "LIMIT"] });
  const [good, bad] = await client.gather(
    {
      ...to,
      request: [
        ["007", "2"],
        ["x", "many"],
      ],
    },
    { encode },
  );
  assert.equal(good.response.titles.length, 2);
  assert.deepEqual([bad.status, bad.sent], ["INVALID_ARGUMENT", false]);
  assert.match(bad.message, /LIMIT.*many/);
  await assert.rejects(client.rowEncoder({ ...to, header: ["limt"] }), /unknown column `limt`.*limit/);
});

test("a row whose cells do not line up with the header is refused, rather than cut", async () => {
  const encode = await client.rowEncoder({ address, method: "demo.Store/Put", header: ["key", "value", ""] });
  assert.deepEqual(encode(["a", "b", "", " "]), encode(["a", "b"]));
  assert.throws(() => encode(["a", "Bond", " James"]), /cell 3 has no column/);
  assert.throws(() => encode(["a"]), /the header has 2 cells, but the row has 1/);
});

test("a cell that could be read two ways names the option that settles it", async () => {
  const table = { method: "Log/Add", header: ["count", "time"] };
  const field = [
    { name: "count", number: 1, type: Type.INT32 },
    { name: "time", number: 2, type: Type.MESSAGE, typeName: ".google.protobuf.Timestamp" },
  ];
  const log = {
    name: "log.proto",
    syntax: "proto3",
    dependency: ["google/protobuf/timestamp.proto"],
    messageType: [{ name: "Line", field }],
    service: [{ name: "Log", method: [{ name: "Add", inputType: ".Line", outputType: ".Line" }] }],
  };
  const set = create(FileDescriptorSetSchema, { file: [file_google_protobuf_timestamp.proto, log] });
  const local = await createClient({ descriptorSet: toBinary(FileDescriptorSetSchema, set) });
  const unsettled = await local.rowEncoder(table);
  assert.throws(() => unsettled(["1,234", ""]), /decimalMark: "point" or decimalMark: "comma"/);
  assert.throws(() => unsettled(["", "01/02/2030 00:00Z"]), /dateOrder: "dmy"/);
  const settled = await local.rowEncoder({ ...table, decimalMark: "point", dateOrder: "dmy", utcOffset: "-01:30" });
  assert.deepEqual(settled(["1,234", "01/02/2030"]), unsettled(["1234", "2030-02-01T01:30:00Z"]));
});

test("the README's programs run", () => {
  const programs = [...readFileSync(join(PACKAGE, "README.md"), "utf8").matchAll(/```js\n(.*?)```/gs)];
  const printed = programs.map(([, program]) => {
    const input = program.replace(/127\.0\.0\.1:770(\d)/g, (_, member) => fleet[member - 1]);
    return execFileSync(process.execPath, ["--input-type=module"], { input, cwd: PACKAGE, encoding: "utf8" });
  });
  assert.equal(printed.length, 2);
  assert.match(printed[0], /^(\S+ \[[^\]]+\]\n){2}\S+ UNAVAILABLE\n$/);
  assert.equal(printed[1].match(/^ {2}['"]/gm).length, 10);
});
