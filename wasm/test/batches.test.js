import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createClient, StatusError } from "allcall";
import { collect, method, tally, text } from "./support/scripts.js";
import { deadAddress, eventually, scriptedServer } from "./support/servers.js";

const [address, other, dead] = await Promise.all([scriptedServer(), scriptedServer(), deadAddress()]);
const client = await createClient();
const reply = (words, delay = 0) => `sleep ${delay}\nmessage ${words}\nok`;
const statuses = (outcomes) => outcomes.map(({ status }) => status);
const opened = (key, count) => eventually(async () => (await tally(address, key)).open === count);

test("outcomes are plain objects in input order, with a response or with `sent`", async () => {
  const request = [reply("slow", 50), "trailers grpc-status: 5 | grpc-message: no%20key", "ok"];
  const outcomes = await client.gather({ address: [address, address, dead], method, request });
  const [first, second, third] = outcomes.map(({ elapsedMs: _, ...rest }) => rest);
  const shared = { address, method, attempts: 1 };
  const response = new TextEncoder().encode("slow");
  assert.deepEqual(first, { ...shared, index: 0, ok: true, code: 0, status: "OK", message: "", response });
  assert.deepEqual(second, {
    ...shared,
    index: 1,
    ok: false,
    code: 5,
    status: "NOT_FOUND",
    message: "no key",
    sent: true,
  });
  assert.deepEqual([third.address, third.status, third.sent], [dead, "UNAVAILABLE", false]);
  assert.ok(outcomes[0].elapsedMs >= 49);
});

test("scalars broadcast, an empty vector makes no calls, and a cross product interleaves addresses", async () => {
  assert.equal((await client.gather({ address, method, request: Buffer.from(reply("x")) })).length, 1);
  assert.deepEqual(await client.gather({ address: [], method, request: "" }), []);
  assert.deepEqual(await client.gather([]), []);
  const batch = { address: [address, other], method, request: [reply("a"), reply("b")] };
  const outcomes = await client.gather(batch, { cross: true, decode: text });
  const expected = [`a ${address}`, `a ${other}`, `b ${address}`, `b ${other}`];
  assert.deepEqual(
    outcomes.map((outcome) => `${outcome.response} ${outcome.address}`),
    expected,
  );
});

test("each case of broadcasting gives the calls that the Rust library makes", async () => {
  const cases = JSON.parse(readFileSync(new URL("../../tests/fixtures/broadcasting/cases.json", import.meta.url)));
  const headers = { "content-type": "application/grpc-web" };
  const end = Buffer.from("\x80\0\0\0\x0egrpc-status: 0", "latin1");
  const echoing = await createClient({
    fetch: async (_, { body }) => new Response(Buffer.concat([body, end]), { headers }),
  });
  const describe = (outcome) => `${outcome.address} ${outcome.method.split("/")[1]} ${text(outcome.response)}`;
  for (const { calls, error, cross, ...batch } of cases) {
    const got = await echoing.gather(batch, { cross }).then(
      (outcomes) => outcomes.map(describe),
      ({ message }) => message,
    );
    assert.deepEqual(got, calls ?? error);
  }
});

test("a bad batch or option throws an error that names the cause, and nothing is sent", async () => {
  const request = "track refused\nok";
  const good = { address, method, request };
  for (const [batch, options, message] of [
    [{ address: [address], method, request: [request, request] }, {}, /cannot broadcast: 1 address but 2 requests/],
    [{ ...good, address: [address, 7] }, {}, /`address` must be a string, not 7/],
    [{ ...good, method: undefined }, {}, /`method` must be a string, not undefined/],
    [{ ...good, request: { key: 1 } }, {}, /`request` must be a Uint8Array.*not an Object/],
    [{ addresses: [address], method, request }, {}, /`addresses`; did you mean address\?/],
    [null, {}, /a batch must be/],
    [good, { timeout: 5 }, /unknown option `timeout`; did you mean timeoutMs\?/],
    [good, { toString: 5 }, /unknown option `toString`/],
    [good, { timeoutMs: Number.NaN }, /`timeoutMs` must be a number of milliseconds, 0 or more, not NaN/],
    [good, { concurrency: 0 }, /`concurrency` must be a whole number of at least 1, not 0/],
    [good, { retryOn: ["SOMETIMES"] }, /`SOMETIMES` is not a gRPC status/],
    [good, { signal: new AbortController() }, /`signal` must be an AbortSignal, not an AbortController/],
    [good, { metadata: { "grpc-timeout": "1S" } }, /header `grpc-timeout` is set by the protocol/],
    [good, { metadata: { token: "secret\n!" } }, /^(?!.*secret).*header `token` must be printable/],
    [good, AbortSignal.abort(), /the options must be an object, not an AbortSignal/],
    [good, { headers: {} }, /unknown option `headers`; did you mean metadata\?/],
    [{ ...good, timeoutMs: 5 }, {}, /`timeoutMs` is an option of the whole batch; give it in the second argument/],
    [[good], { cross: true }, /`cross` needs a batch/],
  ]) {
    await assert.rejects(client.gather(batch, options), { name: "StatusError", status: "INVALID_ARGUMENT", message });
    await assert.rejects(async () => collect(client.scatter(batch, options)), { message });
  }
  await assert.rejects(createClient({ credentials: "always" }), /`credentials` must be omit, same-origin or include/);
  await assert.rejects(createClient({ metadata: { "a b": "c" } }), /a header's name/);
  assert.equal((await tally(address, "refused")).started, 0);
});

test("a malformed call among others fails alone, unsent", async () => {
  const good = { address, method, request: reply("x") };
  const bad = [{ address: "a b" }, { method: "x" }, { metadata: { te: "x" } }].map((part) => ({ ...good, ...part }));
  const outcomes = await client.gather([good, ...bad, { ...good, id: 7 }]);
  assert.deepEqual(statuses(outcomes), ["OK", ...Array(3).fill("INVALID_ARGUMENT"), "OK"]);
  assert.ok(outcomes.every(({ ok, sent }) => ok || sent === false));
});

test("a call's id comes back with its messages and its outcome, whatever became of it", async () => {
  const ids = [0, "broken", { row: 3 }, "malformed"];
  const requests = [reply("x"), "trailers grpc-status: 5", reply("y"), 7];
  const calls = () => ids.map((id, at) => ({ address, method, request: requests[at], id })).values();
  const outcomes = await client.gather(calls(), { decode: text });
  assert.ok(outcomes.length === 4 && outcomes.every(({ id, index }) => id === ids[index]));
  const events = await collect(client.streams(calls()));
  assert.ok(events.length === 6 && events.every(({ id, index }) => id === ids[index]));
});

test("a list of replicas that calls share is copied once, and a lazy input may still change it", async () => {
  const replicas = Array.from({ length: 2000 }, (_, at) => `${address}/replica-${at}`);
  const before = process.memoryUsage().heapUsed;
  const calls = Array.from({ length: 20_000 }, () => ({ address: replicas, method, request: "" }));
  const outcomes = await client.gather(calls, { spread: true, signal: AbortSignal.abort() });
  assert.equal(outcomes.at(-1).address, replicas.join());
  // A copy for each call would take 320 MB, and one for each outcome 1.4 GB.
  assert.ok(process.memoryUsage().heapUsed - before < 100e6);

  function* moving() {
    const one = [];
    for (one[0] of [address, other]) yield { address: one, method, request: reply("x") };
  }
  const moved = await client.gather(moving(), { spread: true });
  assert.deepEqual(
    moved.map((outcome) => outcome.address),
    [address, other],
  );
});

test("a wrong type or a misplaced option throws for calls that are held whole, and fails alone in lazy ones", async () => {
  const good = { address, method, request: "track whole\nok" };
  const lazy = { ...good, request: reply("x") };
  for (const [bad, message] of [
    [null, /a call must be/],
    [{ ...good, address: [address] }, /`address` must be a string, not an Array/],
    [{ ...good, method: 7 }, /`method` must be a string, not 7/],
    [{ ...good, request: {} }, /`request` must be a Uint8Array/],
    [{ ...good, timeoutMs: -1 }, /`timeoutMs` must be/],
    [{ ...good, metadata: { a: 1 } }, /header `a` must be a string/],
    [{ ...good, signal: AbortSignal.abort() }, /`signal` is an option of the whole batch/],
    [{ ...good, timeout: 5 }, /did you mean timeoutMs/],
  ]) {
    const refusal = { status: "INVALID_ARGUMENT", message: new RegExp(`^call 1: .*${message.source}`) };
    await assert.rejects(client.gather([good, bad]), refusal);
    assert.throws(() => client.scatter(new Set([good, bad])), refusal);
    await assert.rejects(client.call(bad), { message });
    const [first, second] = await client.gather([lazy, bad].values());
    assert.deepEqual([first.status, second.status, second.sent], ["OK", "INVALID_ARGUMENT", false]);
    assert.match(second.message, message);
  }
  assert.equal((await tally(address, "whole")).started, 0);
});

test("a scalar request is encoded once, at the start, and later changes do not reach it", async () => {
  const to = { address: Array(4).fill(address), method };
  const options = { window: 1, decode: text };
  const buffer = Buffer.from(reply("a"));
  const started = [
    client.responses({ ...to, request: buffer }, options),
    client.responses({ ...to, request: buffer }, { ...options, encode: (same) => same }),
  ];
  const unread = client.scatter({ ...to, request: buffer }, options);
  const single = client.call({ address, method, request: buffer }, options);
  buffer.write(reply("b"));
  assert.deepEqual(await Promise.all(started), Array(2).fill(["a", "a", "a", "a"]));
  assert.deepEqual(
    [...(await collect(unread)), await single].map(({ response }) => response),
    Array(5).fill("a"),
  );

  let tries = 0;
  const refused = await client.gather({ ...to, request: {} }, { encode: () => assert.fail(`try ${++tries}`) });
  assert.deepEqual(
    refused.map(({ message }) => message),
    Array(4).fill("cannot encode the request: try 1"),
  );
});

test("any number of batches share one listener on a signal, which stops all that still run", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const own = await createClient({ signal });
  const calls = Array.from({ length: 20 }, () => own.call({ address, method, request: "hang" }, { signal }));
  assert.ok((await own.call({ address, method, request: reply("x") })).ok);
  assert.equal(getEventListeners(signal, "abort").length, 1);
  controller.abort();
  assert.deepEqual(statuses(await Promise.all(calls)), Array(20).fill("CANCELLED"));
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});

test("huge numbers as options mean no limit", async () => {
  const counts = ["concurrency", "perAddress", "window", "bufferSize", "maxReplySize", "retries", "rate"];
  const batch = { address, method, request: [reply("a", 5), reply("b")] };
  for (const huge of [2 ** 31, 2 ** 32, Number.MAX_SAFE_INTEGER, Number.MAX_VALUE, Infinity]) {
    const all = Object.fromEntries([...counts, "timeoutMs", "deadlineMs", "hedge"].map((name) => [name, huge]));
    const unlimited = await createClient({ perOrigin: huge });
    for (const options of [all, { concurrency: huge }]) {
      const outcomes = await unlimited.gather(batch, options);
      assert.deepEqual(
        outcomes.map(({ status, attempts }) => `${status} ${attempts}`),
        ["OK 1", "OK 1"],
        String(huge),
      );
    }
  }
});

test("an encoder or decoder that throws fails its call alone", async () => {
  const refuse = (word) => (value) => (value === word ? assert.fail(`no ${word}`) : value);
  const encode = ({ word }) => Buffer.from(reply(refuse("a")(word)));
  const decode = (bytes) => refuse("b")(text(bytes));
  const request = [{ word: "a" }, { word: "b" }, { word: "c" }];
  const [a, b, c] = await client.gather({ address, method, request }, { encode, decode });
  assert.deepEqual([a.status, a.sent, a.message], ["INVALID_ARGUMENT", false, "cannot encode the request: no a"]);
  assert.deepEqual([b.status, b.sent, b.message], ["INTERNAL", true, "cannot decode the reply: no b"]);
  assert.deepEqual([b.ok, "response" in b, c.response], [false, false, "c"]);
});

test("the strict form gives every response, or the first failure in time once all have finished", async () => {
  const request = [reply("a", 30), reply("b")];
  assert.deepEqual(await client.responses({ address, method, request }, { decode: text }), ["a", "b"]);
  const failing = ["hang", "trailers grpc-status: 7", `track strict\n${reply("c")}`];
  const error = await client
    .responses({ address, method, request: failing }, { timeoutMs: 700 })
    .catch((error) => error);
  assert.ok(error instanceof StatusError);
  assert.deepEqual([error.code, error.status, error.cause.index], [7, "PERMISSION_DENIED", 1]);
  assert.equal((await tally(address, "strict")).started, 1);
});

test("scatter yields as calls finish, or in input order when asked", async () => {
  const batch = { address, method, request: ["hang", reply("x")] };
  const order = async (options) => (await collect(client.scatter(batch, options))).map(({ index }) => index);
  assert.deepEqual(await order({ timeoutMs: 500 }), [1, 0]);
  assert.deepEqual(await order({ timeoutMs: 100, ordered: true }), [0, 1]);
});

for (const kind of ["sync", "async"]) {
  test(`an endless ${kind} iterable is read lazily, and leaving the loop closes it and aborts its calls`, async () => {
    let read = 0;
    let closed = false;
    function* calls() {
      try {
        for (;;) yield { address, method, request: read++ === 0 ? reply("x") : `track ${kind}\nhang` };
      } finally {
        closed = true;
      }
    }
    async function* later() {
      yield* calls();
    }
    const { signal } = new AbortController();
    for await (const _ of client.scatter(kind === "sync" ? calls() : later(), { window: 8, concurrency: 4, signal })) {
      await opened(kind, 4);
      break;
    }
    assert.ok(read <= 10, `read ${read}`);
    assert.ok(closed);
    assert.deepEqual(getEventListeners(signal, "abort"), []);
    await opened(kind, 0);
  });
}

test("`return` ends a batch whose `next` is waiting, also for its input", async () => {
  async function* calls() {
    yield { address, method, request: "track waiting\nhang" };
    await new Promise(() => {});
  }
  const running = client.scatter(calls());
  const next = running.next();
  await opened("waiting", 1);
  await running.return();
  assert.equal((await next).done, true);
  await opened("waiting", 0);
});

test("calls that were read before the input threw get their outcomes, and then its error is thrown", async () => {
  function* calls() {
    yield { address, method, request: reply("x", 20) };
    throw new RangeError("bad row");
  }
  const seen = [];
  await assert.rejects(async () => {
    for await (const { status } of client.scatter(calls())) seen.push(status);
  }, RangeError);
  assert.deepEqual(seen, ["OK"]);
});

test("a signal cancels running and queued calls, which say whether they were sent", async () => {
  const controller = new AbortController();
  const batch = { address, method, request: Array(3).fill("track signal\nhang") };
  const gathering = client.gather(batch, { concurrency: 2, signal: controller.signal });
  await opened("signal", 2);
  controller.abort();
  const ends = (outcomes) => outcomes.map(({ status, sent }) => `${status} ${sent}`);
  assert.deepEqual(ends(await gathering), ["CANCELLED true", "CANCELLED true", "CANCELLED false"]);
  await opened("signal", 0);
  const late = await client.gather(batch, { signal: controller.signal });
  assert.deepEqual(ends(late), Array(3).fill("CANCELLED false"));
});

test("the caller's iterator may abort the batch, or start another, while it is being read", async () => {
  const controller = new AbortController();
  const call = { address, method, request: reply("x") };
  let inner;
  function* calls() {
    inner = client.call(call);
    controller.abort();
    yield call;
  }
  assert.deepEqual(statuses(await client.gather(calls(), { signal: controller.signal })), ["CANCELLED"]);
  assert.equal((await inner).status, "OK");
});

test("a lazy input that is cut short does not pass for the whole in the strict form", async () => {
  const never = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) };
  await assert.rejects(client.responses(never, { deadlineMs: 20 }), { status: "DEADLINE_EXCEEDED" });
});

test("a consumer that is busy does not make calls time out", async () => {
  const seen = [];
  const request = [reply("a"), reply("b", 50), reply("c", 50)];
  for await (const { status } of client.scatter({ address, method, request }, { timeoutMs: 1000 })) {
    if (seen.push(status) === 1) await new Promise((resolve) => setTimeout(resolve, 1200));
  }
  assert.deepEqual(seen, ["OK", "OK", "OK"]);
});

test("responses stay intact when the WebAssembly memory grows", async () => {
  const request = [reply("first"), "sleep 20\nfill 20000000\nok"];
  const [small, large] = await client.responses({ address, method, request });
  assert.deepEqual([text(small), large.length, large.at(-1)], ["first", 20_000_000, 120]);
  const [refused] = await client.gather({ address, method, request: "fill 2000\nok" }, { maxReplySize: 1000 });
  assert.equal(refused.status, "RESOURCE_EXHAUSTED");
});

test("error details come as a type and bytes, and headers and trailers when asked for", async () => {
  const status = Buffer.from([8, 5, 26, 9, 10, 3, ...Buffer.from("t/x"), 18, 2, 1, 2]).toString("base64");
  const request = `header a: 1\nflush\ntrailers grpc-status: 5 | b: 2 | grpc-status-details-bin: ${status}`;
  const outcome = await client.call({ address, method, request }, { keepMetadata: true });
  assert.deepEqual(outcome.details, [{ typeUrl: "t/x", value: Uint8Array.of(1, 2) }]);
  assert.deepEqual([new Map(outcome.headers).get("a"), new Map(outcome.trailers).get("b")], ["1", "2"]);
});

test("a custom fetch makes the requests, with the credentials mode", async () => {
  const seen = [];
  const spy = (url, init) => seen.push([url, init.credentials]) && fetch(url, init);
  const own = await createClient({ fetch: spy, credentials: "include" });
  assert.ok((await own.call({ address: `${address}/api`, method, request: reply("x") })).ok);
  assert.deepEqual(seen, [[`${address}/api/${method}`, "include"]]);
});
