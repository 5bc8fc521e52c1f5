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
import { demoFleet, PACKAGE, ROOT } from "./support/servers.js";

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

test("a scalar request may be changed as soon as the batch is made", async () => {
  const fresh = await createClient();
  const request = { query: "tea" };
  const batches = [1, 2, 3].map((limit) => {
    request.limit = limit;
    return fresh.responses({ address: fleet.slice(0, 3), method: "demo.Shard/Search", request });
  });
  const counts = (await Promise.all(batches)).map((replies) => replies.map(({ titles }) => titles.length));
  assert.deepEqual(
    counts,
    [1, 2, 3].map((limit) => Array(3).fill(limit)),
  );
});

test("a reply that does not fit the schema does not count for a quorum", async () => {
  const garbage = Buffer.from("\0\0\0\0\x01\xff\x80\0\0\0\x10grpc-status: 0\r\n", "latin1");
  const headers = { "content-type": "application/grpc-web" };
  const method = "demo.Fleet/Status";
  const own = await createClient({
    fetch: async (url, init) =>
      url.endsWith(`${address}/${method}`) ? new Response(garbage, { headers }) : fetch(url, init),
  });
  const outcomes = await own.gather({ address: [address, fleet[3]], method, request: {} }, { quorum: 1 });
  assert.deepEqual(
    outcomes.map(({ ok, response }) => ok && response.name),
    [false, "dee"],
  );
});

test("a call's own timeout reaches reflection", async () => {
  const stuck = await createClient({ fetch: () => new Promise(() => {}) });
  const began = performance.now();
  const outcome = await stuck.call({ address, method: "demo.Fleet/Status", request: {}, timeoutMs: 200 });
  assert.deepEqual([outcome.status, outcome.sent], ["DEADLINE_EXCEEDED", false]);
  assert.ok(performance.now() - began < 10_000);
});

test("a call's own headers reach reflection, over its batch's", async () => {
  const denial = { "content-type": "application/grpc-web", "grpc-status": "16" };
  function guarded(url, init) {
    const headers = new Headers(init.headers);
    const isKnown = headers.get("authorization") === "good" && headers.get("tenant") === "t";
    return isKnown ? fetch(url, init) : Promise.resolve(new Response(null, { headers: denial }));
  }
  const fixed = { authorization: "batch", tenant: "t" };
  const as = (authorization, id) => ({
    address,
    method: "demo.Fleet/Status",
    request: {},
    metadata: { authorization, id },
  });
  const many = Array.from({ length: 100 }, (_, id) => as("good", String(id)));
  for (const metadata of [fixed, async () => fixed]) {
    const outcomes = await (await createClient({ fetch: guarded })).gather([as("bad"), ...many], { metadata });
    assert.deepEqual(
      outcomes.map((outcome) => outcome.response?.name ?? outcome.status),
      ["UNAUTHENTICATED", ...Array(100).fill("ada")],
    );
  }
});

test("a call's own headers go to no other server, which may still supply the schema", async () => {
  const told = new Set();
  const own = await createClient({
    fetch(url, init) {
      if (new Headers(init.headers).has("secret")) told.add(new URL(url).port);
      return url.includes(`${address}/grpc.reflection`) ? new Promise(() => {}) : fetch(url, init);
    },
  });
  const call = { address, method: "demo.Fleet/Status", request: {} };
  const replies = await own.responses([
    { ...call, metadata: { secret: "s" } },
    { ...call, address: fleet[1] },
  ]);
  assert.deepEqual([replies.map(({ name }) => name), [...told]], [["ada", "bob"], [address.split(":").at(-1)]]);
});

test("a server that is down is not asked again by each call that has headers of its own", async () => {
  let asked = 0;
  const own = await createClient({ fetch: (url, init) => ++asked && fetch(url, init) });
  const call = (id) => ({ address: dead, method: "demo.Fleet/Status", request: {}, metadata: { id: String(id) } });
  const outcomes = await own.gather(Array.from({ length: 200 }, (_, id) => call(id)));
  assert.ok(outcomes.every(({ status, sent }) => status === "UNAVAILABLE" && !sent));
  assert.ok(asked < 20, `asked ${asked} times`);
});

test("a failed call and an error have a typed hint, and their messages word it as an option", async () => {
  const local = await createClient({ descriptorSet: etcdDescriptorSet });
  const call = { address: dead, method: "etcdserverpb.KV/Put", request: { key: "not base64!" } };
  for (const failure of [await local.call(call), await local.responses([call]).catch((error) => error)])
    assert.deepEqual([failure.hint, failure.message], ["bytesAsText", `${failure.problem}; or use bytes: "text"`]);
});

test("a field that the schema lacks is decoded by its server's own, or else is warned of", async () => {
  const file = {
    name: "old.proto",
    package: "demo",
    syntax: "proto3",
    messageType: [{ name: "Old" }],
    service: [{ name: "Fleet", method: [{ name: "Status", inputType: ".demo.Old", outputType: ".demo.Old" }] }],
  };
  const descriptorSet = toBinary(FileDescriptorSetSchema, create(FileDescriptorSetSchema, { file: [file] }));
  const call = { address, method: "demo.Fleet/Status", request: {} };
  for (const retries of [0, 1]) {
    const asking = await (await createClient({ descriptorSet, reflection: true })).call(call, { retries });
    assert.deepEqual([asking.response.name, asking.warnings], ["ada", undefined]);
    const alone = await (await createClient({ descriptorSet })).call(call, { retries });
    assert.deepEqual(alone.response, {});
    assert.match(alone.warnings[0], /demo\.Old/);
  }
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
  assert.throws(() => encode(["a", "Bond", " James"]), /cell 3 is in a column without a name$/);
  assert.throws(() => encode(["a"]), /the row has 1 cell, but the header has 2/);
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

/** What each program of a page prints, with the demo's usual addresses in place of those of the running fleet. */
function printedBy(page) {
  return [...readFileSync(join(ROOT, page), "utf8").matchAll(/```js\n(.*?)```/gs)].map(([, program]) => {
    const input = program.replace(/127\.0\.0\.1:770(\d)/g, (_, member) => fleet[member - 1]);
    const printed = execFileSync(process.execPath, ["--input-type=module"], { input, cwd: PACKAGE, encoding: "utf8" });
    return printed.replace(/127\.0\.0\.1:\d+/g, (address) => `127.0.0.1:${7701 + fleet.indexOf(address)}`);
  });
}

test("the guide's program prints what it says", () => {
  const page = "docs/guides/browser.md";
  const shown = readFileSync(join(ROOT, page), "utf8").match(/(?<=^\/\/ > ).*\n/gm);
  assert.deepEqual(printedBy(page), [shown.join("")]);
});

test("the manual's graph gives ten titles", () => {
  assert.equal(printedBy("docs/tensorflow/graphs.md")[0].match(/^ {2}['"]/gm).length, 10);
});

test("the README's programs run", () => {
  const printed = printedBy("wasm/README.md");
  assert.equal(printed.length, 5);
  assert.match(printed[0], /^(\S+ \[[^\]]+\]\n){2}\S+ UNAVAILABLE\n$/);
  assert.match(printed[1], /^queries.csv: passed over 1 blank row.*\n.*"OK".*\n.*"INVALID_ARGUMENT".*\nfalse\n$/);
  assert.match(printed[2], /^2\.4\.1 \S+ \S+\n2\.3\.9 \S+\nUNAVAILABLE \S+\n$/);
  assert.equal(printed[3], "ada\n");
  assert.equal(printed[4], "4\n");
});
