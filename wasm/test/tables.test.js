// Jobs whose rows are not their requests: map, a base, batches and kept columns.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "allcall/full";
import { descriptorSet, libraryServer } from "./support/library.js";
import { collect } from "./support/scripts.js";
import { shopServer } from "./support/shop.js";

const client = await createClient({ descriptorSet });
const shop = await shopServer();
const direct = await createClient({ protocol: "grpc", descriptorSet: shop.read("all.binpb") });

const inBatches = { map: (rows) => ({ values: rows.map(({ size }) => size) }), each: ({ values }) => values };
const told = (rows) => rows.map((row) => (row.ok ? row.response : row.sent ? row.status : "unsent"));

/** Doubles a table of these sizes. Gives the job, its rows, and the values of each request that the server got. */
async function doubled(sizes, options) {
  const { address, log } = await libraryServer();
  const requests = `id,size\n${sizes.map((size, at) => `r${at},${size}\n`).join("")}`;
  const input = { address, method: "test.Library/Scale", request: { factor: 2 }, requests, name: "sizes.csv" };
  const job = await client.job(input, { concurrency: 1, ...options });
  const rows = await collect(job);
  return { job, rows, sent: log.map(({ request }) => request.values) };
}

const echoed = async (input, options) =>
  collect(await direct.job({ address: shop.address, method: "shop.Shop/Echo", ...input }, options));

test("map makes the request from a row's text, over the base, and kept columns come back", async () => {
  const seen = [];
  const map = (row) => seen.push(row) && { values: [row.size] };
  const { rows, job } = await doubled(["1.5", "007"], { map, keep: "id" });
  assert.deepEqual(seen.at(-1), { id: "r1", size: "007" });
  assert.deepEqual([told(rows), job.ok], [[{ values: [3] }, { values: [14] }], true]);
  assert.deepEqual(
    rows.map(({ input }) => input),
    [{ id: "r0" }, { id: "r1" }],
  );
});

test("without map, a row is merged over the base too, and a kept column need not be a field", async () => {
  const input = { request: { count: 1, item: { name: "a" } }, requests: "count,item.data,owner\n,AQ==,ann\n2,,bo\n" };
  const rows = await echoed(input, { format: "csv", keep: ["owner"] });
  assert.deepEqual(told(rows), [
    { count: 1, item: { name: "a", data: "AQ==" } },
    { count: 2, item: { name: "a" } },
  ]);
  assert.deepEqual(
    rows.map(({ input }) => input.owner),
    ["ann", "bo"],
  );
  await assert.rejects(echoed(input, { format: "csv" }), {
    hint: "ignoreUnknownColumns",
    message: /keep brings it back/,
  });
});

test("what map returns may hold all that a request may", async () => {
  const map = () => ({
    huge: 2n ** 64n - 1n,
    blob: Uint8Array.of(255),
    time: new Date(0),
    labels: new Map([["a", "b"]]),
    loose: Float32Array.of(0.5, Number.NaN),
  });
  const expected = {
    huge: "18446744073709551615",
    blob: "/w==",
    time: "1970-01-01T00:00:00Z",
    labels: { a: "b" },
    loose: [0.5, "NaN"],
  };
  for (const [requests, options] of [["{}"], ["a\n1"], ["a\n1", { bytes: "hex", decimalMark: "comma" }]]) {
    const [row] = await echoed({ requests }, { ...options, format: requests === "{}" ? "json" : "csv", map });
    assert.deepEqual(row.response, { ...expected, ...(options && { blob: "ff" }) }, row.message);
  }
});

test("a long id in a row of JSON is not rounded", async () => {
  const requests =
    '{"id": 9007199254740993, "text": "a \\" 9007199254740993", "near": [9007199254740991, 0.12345678901234567]}';
  const map = ({ id, text, near }) => ({ big: id, exampleField: text, loose: near });
  const [{ response, input }] = await echoed({ requests }, { map, keep: ["id", "near"] });
  const near = [9007199254740991, 0.12345678901234566];
  assert.deepEqual(response, { big: "9007199254740993", exampleField: 'a " 9007199254740993', loose: near });
  assert.deepEqual(input, { id: "9007199254740993", near });
});

test("a row for which map throws or gives no fit request fails alone, unsent, and is named", async () => {
  for (const [wrong, message] of [
    [() => assert.fail("no such size"), /line 3.*`map`: no such size/],
    [() => undefined, /`map` gives no request/],
    [() => null, /`map` gives no request/],
    [() => [{}, {}], /`map` gives 2 requests, not one/],
    [() => ({ valeus: [] }), /valeus/],
    [() => Promise.resolve({}), /must not be async/],
  ]) {
    const { rows } = await doubled([1, 2, 3], { map: ({ size }) => (size === "2" ? wrong() : { values: [size] }) });
    assert.deepEqual(told(rows), [{ values: [2] }, "unsent", { values: [6] }]);
    assert.match(rows[1].message, message);
  }
});

test("a batch is one call, and each of its rows gets its own result", async () => {
  const { job, rows, sent } = await doubled([1, 2, 3, 4, 5], { ...inBatches, batch: 2, keep: "id", csv: true });
  assert.deepEqual([sent, job.calls, job.ok], [[[1, 2], [3, 4], [5]], 5, true]);
  assert.deepEqual(
    rows.map(({ index, input, response, ok }) => [index, input.id, response, ok]),
    [2, 4, 6, 8, 10].map((result, at) => [at, `r${at}`, result, true]),
  );
  assert.match(rows[0].csv, /^index,.*,response,.*,input\.id\n0,.*,OK,,2(\.0)?,.*,r0\n$/);

  const shared = await doubled([1, 2], { map: inBatches.map, batch: 2 });
  assert.deepEqual(told(shared.rows), Array(2).fill({ values: [2, 4] }));
  const miscounted = await doubled([1, 2, 3], { ...inBatches, batch: 2, each: () => [0] });
  assert.deepEqual(told(miscounted.rows), ["FAILED_PRECONDITION", "FAILED_PRECONDITION", 0]);
});

test("batchBytes bounds a request", async () => {
  const sizes = Array.from({ length: 30 }, (_, at) => at + 1);
  const { rows, sent } = await doubled(sizes, { ...inBatches, batchBytes: 100 });
  assert.deepEqual(
    told(rows),
    sizes.map((size) => 2 * size),
  );
  // A double takes 8 bytes, and the factor with the keys 11.
  const longest = Math.max(...sent.map(({ length }) => length));
  assert.ok(longest > 1 && 8 * longest + 11 < 100, `${longest}`);
});

test("a row that makes no request leaves its batch, and bisect finds the row that the server refuses", async () => {
  assert.deepEqual(told((await doubled([1, "many", 3], { ...inBatches, batch: 3 })).rows), [2, "unsent", 6]);
  const options = { ...inBatches, batch: 4 };
  assert.deepEqual(told((await doubled([1, 2, -3, 4], options)).rows), Array(4).fill("INVALID_ARGUMENT"));
  assert.deepEqual(told((await doubled([1, 2, -3, 4], { ...options, bisect: true })).rows), [
    2,
    4,
    "INVALID_ARGUMENT",
    8,
  ]);
});

test("over plain gRPC, the items that map returns are the messages of a stream", async () => {
  const { address } = await libraryServer({ isGrpc: true });
  const streaming = await createClient({ protocol: "grpc", descriptorSet });
  function* map({ sizes }) {
    for (const size of sizes) yield { size };
  }
  const job = await streaming.job({ address, method: "test.Library/Sum", requests: '{"sizes": [1, 2, 4]}' }, { map });
  assert.deepEqual(told(await collect(job)), [{ sum: 7, messages: 3 }]);
});

test("options that no row could survive are refused", async () => {
  for (const [options, message] of [
    [{ batch: 2, ignoreUnknownColumns: true }, /needs a map/],
    [{ ...inBatches, batch: 0 }, /`batch` must be a whole number of at least 1/],
    [{ ...inBatches, bisect: true }, /nothing to bisect/],
    [{ ...inBatches, batch: 2, keep: "di" }, /no column `di`/],
    [{ ...inBatches, batch: 2, quorum: 1 }, /a quorum counts calls/],
    [{ map: "{values: [.size]}" }, /`map` must be a function/],
  ])
    await assert.rejects(doubled([1], options), { status: "INVALID_ARGUMENT", message });
});
