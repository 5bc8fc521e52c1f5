// The functions of a job: checking, paging, splitting, selecting and grouping replies.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient, StatusError } from "allcall/full";
import { descriptorSet, libraryFleet, libraryServer, TITLES } from "./support/library.js";
import { collect } from "./support/scripts.js";
import { deadAddress, demoFleet } from "./support/servers.js";

const client = await createClient({ descriptorSet });
const [library, fleet] = await Promise.all([libraryServer(), libraryFleet({}, { version: "2.0", errors: 3 }, {})]);
const status = { address: fleet.address, method: "test.Library/Status", request: {} };
const list = { address: library.address, method: "test.Library/List", request: { size: 2 } };
const scan = { ...list, method: "test.Library/Scan" };

const rowsOf = async (input, options) => collect(await client.job(input, options));
/** The response of each message, and the status of each outcome. */
const told = async (input, options) =>
  (await rowsOf(input, options)).map((row) => ("seq" in row ? row.response : row.status));

test("a request without a file goes to every address, or with spread to one", async () => {
  assert.deepEqual(
    (await rowsOf(status)).map(({ address }) => address),
    fleet.address,
  );
  assert.deepEqual(await told(status, { spread: true }), ["OK"]);
});

test("a reply that is not as expected fails its call and is kept, and a function sees default values", async () => {
  const job = await client.job(status, { expect: ({ errors }) => errors === 0 });
  const rows = await collect(job);
  assert.deepEqual([rows.map(({ status }) => status), job.ok], [["OK", "FAILED_PRECONDITION", "OK"], false]);
  assert.deepEqual(rows[1].response, { version: "2.0", errors: 3 });
  assert.equal(rows[1].message, "the reply is not as expected: `expect` is false");
  for (const result of [undefined, 1, "true"])
    assert.deepEqual(await told(status, { expect: () => result }), Array(3).fill("FAILED_PRECONDITION"));

  const empty = await client.job({ ...status, address: [] }, { expect: () => true });
  assert.deepEqual([await collect(empty), empty.ok], [[], false]);
});

test("policies take an unexpected reply for a failure", async () => {
  const server = await libraryServer({ errors: 3, onCall: () => server.errors-- });
  const expect = ({ errors }) => errors === 0;
  const [polled] = await rowsOf({ ...status, address: server.address }, { expect, pollMs: 1 });
  assert.deepEqual([polled.status, polled.attempts], ["OK", 3]);
  assert.deepEqual(await told(status, { expect, waves: [1] }), ["OK", "FAILED_PRECONDITION", "CANCELLED"]);
});

test("a function that throws fails that call alone, and its row keeps the whole reply", async () => {
  const results = { expect: true, select: 1, each: [], next: undefined };
  for (const [name, result] of Object.entries(results)) {
    const throwing = ({ errors }) => (errors > 0 ? assert.fail("too many errors") : result);
    const rows = (await rowsOf(status, { [name]: throwing })).filter((row) => !("seq" in row));
    assert.deepEqual(
      rows.map(({ status, message }) => `${status} ${message}`),
      ["OK ", `INVALID_ARGUMENT \`${name}\`: too many errors`, "OK "],
    );
    assert.deepEqual(rows[1].response, { version: "2.0", errors: 3 });
  }
});

test("whatever a function throws or gives, its call fails with the cause", async () => {
  const throws = (thrown) => () => {
    throw thrown;
  };
  const circle = {};
  circle.self = circle;
  for (const [options, status, message] of [
    [{ select: throws("text") }, "INVALID_ARGUMENT", /`select`: text/],
    [{ select: throws(Object.create(null)) }, "INVALID_ARGUMENT", /has no text/],
    [{ select: throws(new StatusError(14, "later")) }, "UNAVAILABLE", /later/],
    [{ select: throws(new StatusError(0, "fine")) }, "INVALID_ARGUMENT", /fine/],
    [{ select: () => Promise.reject(new Error("late")) }, "INVALID_ARGUMENT", /must not be async/],
    [{ each: () => [Promise.resolve(1)] }, "INVALID_ARGUMENT", /must not be async/],
    [{ select: () => circle }, "INVALID_ARGUMENT", /circular/],
    [{ select: () => Math.abs }, "INVALID_ARGUMENT", /a value that JSON can hold, not a function/],
    [{ each: () => "abc" }, "INVALID_ARGUMENT", /an array or another iterable, not a string/],
    [{ next: () => "token" }, "INVALID_ARGUMENT", /must give an object/],
    [{ next: () => ({ sise: 1 }) }, "INVALID_ARGUMENT", /sise/],
    [{ next: () => ({ size: 2 }) }, "INTERNAL", /page/],
  ]) {
    const last = (await rowsOf(list, options)).at(-1);
    assert.equal(last.status, status, `${message}`);
    assert.match(last.message, message);
  }
});

test("a function may stop its own job", async () => {
  const controller = new AbortController();
  const job = await client.job(status, { concurrency: 1, signal: controller.signal, select: () => controller.abort() });
  assert.deepEqual([(await collect(job)).length, job.stopped, job.ok], [3, "cancelled", false]);
});

test("select replaces the response, and undefined leaves none", async () => {
  const responses = async (select) => (await rowsOf(status, { select })).map(({ response }) => response);
  assert.deepEqual(await responses(({ version }) => version), ["1.0", "2.0", "1.0"]);
  assert.deepEqual(await responses(({ errors }) => (errors ? [2n ** 60n] : null)), [null, [`${2n ** 60n}`], null]);
  assert.deepEqual(await responses(() => undefined), [undefined, undefined, undefined]);
});

test("pages are followed by their tokens or by `next`, and each item is a row", async () => {
  const each = ({ titles }) => titles;
  assert.deepEqual(await told(list, { paginate: true, select: each }), [["a", "b"], ["c", "d"], ["e"], "OK"]);
  assert.deepEqual(await told(scan, { next: ({ more, last }) => more && { from: last + 1 }, each }), [...TITLES, "OK"]);
  const select = (title) => (title === "b" ? undefined : title.toUpperCase());
  const rows = await rowsOf(list, { paginate: true, each: ({ titles }) => new Set(titles), select });
  assert.deepEqual(
    rows.map(({ seq, response }) => seq !== undefined && `${seq} ${response}`),
    ["0 A", "1 C", "2 D", "3 E", false],
  );
});

test("maxMessages ends pages and an endless stream well", async () => {
  const server = await libraryServer();
  const options = { paginate: true, each: ({ titles }) => titles, maxMessages: 3 };
  assert.deepEqual(await told({ ...list, address: server.address }, options), ["a", "b", "c", "OK"]);
  assert.equal(server.log.length, 2);

  const [address] = await demoFleet();
  const tail = { address, method: "demo.Logs/Tail", request: {} };
  const job = await (await createClient()).job(tail, { maxMessages: 2 });
  assert.deepEqual([(await collect(job)).map((row) => row.seq ?? row.status), job.ok], [[0, 1, "OK"], true]);
});

test("a page that is not fetched gets a note in the package's words", async () => {
  for (const [input, hint, remedy] of [
    [list, "followPages", /; paginate: true fetches them all$/],
    [scan, "giveNextPage", /; give a function as next, /],
  ]) {
    const job = await client.job(input);
    await collect(job);
    assert.deepEqual([job.notes.length, job.notes[0].hint, job.notes[0].isWarning], [1, hint, true]);
    assert.match(job.notes[0].message, remedy);
  }
  await assert.rejects(client.job(scan, { paginate: true }), { hint: "giveNextPage" });
});

test("excluded addresses are not called, and one that matches nothing is refused", async () => {
  const { servers, address } = await libraryFleet({}, {}, {});
  const job = await client.job({ ...status, address }, { exclude: new URL(address[1]).host });
  const indices = (await collect(job)).map(({ index }) => index);
  assert.deepEqual([job.calls, job.excluded, indices, job.ok, servers[1].log], [2, 1, [0, 2], true, []]);
  await assert.rejects(client.job({ ...status, address }, { exclude: [library.address] }), /none of the addresses/);
});

test("groups show what differs, the largest first", async () => {
  const dead = await Promise.all([deadAddress(), deadAddress()]);
  const address = [...fleet.address, library.address, ...dead];
  const job = await client.job({ ...status, address }, { select: ({ version }) => version });
  const [usual, failed, odd, ...others] = await job.groups();
  const addresses = [address[0], address[2], address[3]];
  assert.deepEqual(usual, { ok: true, code: 0, status: "OK", message: "", value: "1.0", count: 3, addresses });
  assert.deepEqual([failed.status, failed.addresses, "value" in failed], ["UNAVAILABLE", dead, false]);
  assert.deepEqual([odd.value, odd.addresses, others, job.ok], ["2.0", [address[1]], [], false]);
  await assert.rejects(job.groups(), /read once/);

  const whole = await client.job(status);
  assert.deepEqual([(await whole.groups()).map(({ count }) => count), whole.ok], [[2, 1], true]);
  const begun = await client.job(status);
  await begun.next();
  await assert.rejects(begun.groups(), /read once/);
  assert.equal((await collect(begun)).length, 2);
});

test("a signal stops a job that is being grouped, and a broken input rejects", async () => {
  const stopped = await client.job(status, { drain: AbortSignal.abort() });
  const groups = await stopped.groups();
  assert.deepEqual(
    [groups.map(({ status, count }) => [status, count]), stopped.stopped],
    [[["CANCELLED", 3]], "cancelled"],
  );
  const broken = await client.job({ ...list, request: undefined, requests: '{}\n{"size":' });
  await assert.rejects(broken.groups(), { status: "INVALID_ARGUMENT" });
});

test("selected members are the columns of a CSV, and each row has its own line", async () => {
  const options = { csv: true, select: ({ titles }) => ({ first: titles[0] }) };
  const lines = async (requests) => {
    const job = await client.job({ ...list, request: undefined, requests }, options);
    const texts = (await collect(job)).map(({ csv }) => csv);
    return [job.csvHeader, ...texts].map((text) => text.split("\n").slice(0, -1));
  };
  const [above, [header, bad], [good], ...rest] = await lines('{"size": "x"} {"size": 1}');
  assert.deepEqual([above, rest], [[], []]);
  assert.match(header, /^index,.*,response\.first,/);
  assert.match(bad, /^0,.*INVALID_ARGUMENT/);
  assert.match(good, /^1,.*,OK,,a,/);

  // No response ever settles the columns.
  const failures = await lines('{"size": "x"} {"size": "y"}');
  assert.deepEqual(
    failures.map((texts) => texts.map((line) => line.split(",")[0])),
    [[], ["index", "0"], ["1"]],
  );
});

test("a bad stage is refused before any call", async () => {
  for (const [options, message] of [
    [{ expect: ".ready" }, /`expect` must be a function that is not async, not a string/],
    [{ select: async () => 1 }, /`select` must be a function that is not async/],
    [{ paginate: true, next: () => null }, /`paginate` and `next` cannot be used together/],
    [{ maxMessages: 0 }, /`maxMessages` must be a whole number of at least 1/],
    [{ exclude: [1] }, /`exclude` must be a string or an array/],
  ])
    await assert.rejects(client.job(list, options), { status: "INVALID_ARGUMENT", message });
});
