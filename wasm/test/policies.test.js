import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "allcall";
import { collect, method, tally, text } from "./support/scripts.js";
import { deadAddress, eventually, scriptedServer } from "./support/servers.js";

const [address, other, dead] = await Promise.all([scriptedServer(), scriptedServer(), deadAddress()]);
const client = await createClient();
const OK = "message x\nok";
const statuses = (outcomes) => outcomes.map(({ status }) => status);
const opened = (key, count) => eventually(async () => (await tally(address, key)).open === count);
const failsOnce = (key, code) => `track ${key}\nfirst 1 header grpc-status: ${code}\nlater 1 message x\nlater 1 ok`;

test("a client's limits are the defaults of its batches", async () => {
  const narrow = await createClient({ concurrency: 2 });
  const batch = (key) => ({ address, method, request: Array(8).fill(`track ${key}\nsleep 40\n${OK}`) });
  await narrow.gather(batch("two"), { concurrency: undefined });
  await narrow.gather(batch("one"), { concurrency: 8, perAddress: 1 });
  assert.deepEqual([(await tally(address, "two")).mostOpen, (await tally(address, "one")).mostOpen], [2, 1]);
});

test("timeouts are for a call, also its own, and a deadline is for the batch", async () => {
  const calls = [
    { address, method, request: "hang" },
    { address, method, request: `sleep 100\n${OK}`, timeoutMs: Infinity },
  ];
  assert.deepEqual(statuses(await client.gather(calls, { timeoutMs: 30 })), ["DEADLINE_EXCEEDED", "OK"]);
  const running = client.scatter([calls[0], calls[0]], { deadlineMs: 50, concurrency: 1 });
  assert.deepEqual(statuses(await collect(running)), ["DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED"]);
  assert.equal(running.stopped, "deadline");
});

test("retries are off by default, and follow retryOn", async () => {
  const attempt = async (key, code, options) => {
    const { status, attempts } = await client.call({ address, method, request: failsOnce(key, code) }, options);
    return `${status} ${attempts}`;
  };
  assert.equal(await attempt("a", 14), "UNAVAILABLE 1");
  assert.equal(await attempt("b", 14, { retries: 2 }), "OK 2");
  assert.equal(await attempt("c", 8, { retries: 2 }), "RESOURCE_EXHAUSTED 1");
  assert.equal(await attempt("d", 8, { retries: 2, retryOn: ["RESOURCE_EXHAUSTED"] }), "OK 2");
  assert.equal(await attempt("e", 14, { retries: 2, retryOn: [8] }), "UNAVAILABLE 1");
});

test("rate paces the calls", async () => {
  const began = performance.now();
  await client.responses({ address, method, request: Array(11).fill(OK) }, { rate: 50 });
  assert.ok(performance.now() - began >= 190);
});

test("spread sends each call to one live replica", async () => {
  const request = Array(20).fill(`sleep 20\n${OK}`);
  const outcomes = await client.gather({ address: [dead, address, other], method, request }, { spread: true });
  assert.deepEqual(statuses(outcomes), Array(20).fill("OK"));
  assert.deepEqual(new Set(outcomes.map((outcome) => outcome.address)), new Set([address, other]));
  assert.ok((await client.call({ address: [dead, other], method, request: OK }, { spread: true })).ok);
});

test("a hedge wins over a stuck attempt, which is aborted", async () => {
  const request = `track hedge\nfirst 1 hang\n${OK}`;
  const outcome = await client.call({ address, method, request }, { hedge: 100 });
  assert.deepEqual([outcome.status, outcome.attempts], ["OK", 2]);
  await opened("hedge", 0);
});

test("a quorum and stopOnError cancel the rest, and say so", async () => {
  const run = async (request, options) => {
    const running = client.scatter({ address, method, request }, { ...options, ordered: true });
    return [...statuses(await collect(running)), running.stopped];
  };
  const failure = "trailers grpc-status: 13";
  assert.deepEqual(await run([OK, "hang", OK], { quorum: 2 }), ["OK", "CANCELLED", "OK", "quorumReached"]);
  assert.deepEqual(await run([failure, "hang"], { quorum: 2 }), ["INTERNAL", "CANCELLED", "quorumLost"]);
  assert.deepEqual(await run(["hang", failure], { stopOnError: true }), ["CANCELLED", "INTERNAL", "error"]);
});

test("a reply that does not decode is a failure for a quorum and for stopOnError", async () => {
  const BAD = "message bad\nok";
  const decoded = [];
  const decode = async (bytes) =>
    decoded.push(text(bytes)) && text(bytes) === "bad" ? assert.fail("bad") : text(bytes);
  for (const ordered of [true, false]) {
    for (const start of [client.scatter, client.streams]) {
      const run = async (request, options) => {
        const running = start({ address, method, request }, { ...options, ordered, decode, timeoutMs: 5000 });
        const endings = (await collect(running)).filter((event) => "status" in event);
        return [...statuses(endings.sort((a, b) => a.index - b.index)), running.stopped];
      };
      const slow = `sleep 100\n${OK}`;
      assert.deepEqual(await run([slow, BAD, "hang"], { quorum: 1 }), ["OK", "INTERNAL", "CANCELLED", "quorumReached"]);
      assert.deepEqual(await run(["hang", BAD], { quorum: 2 }), ["CANCELLED", "INTERNAL", "quorumLost"]);
      assert.deepEqual(await run(["hang", BAD], { stopOnError: true }), ["CANCELLED", "INTERNAL", "error"]);
    }
  }

  decoded.length = 0;
  const options = { quorum: 1, decode, keepMetadata: true, retries: 2, retryOn: ["INTERNAL"] };
  const bad = await client.call({ address, method, request: `header a: 1\n${BAD}` }, options);
  assert.deepEqual(
    [bad.message, bad.sent, bad.attempts, new Map(bad.headers).get("a")],
    ["cannot decode the reply: bad", true, 3, "1"],
  );
  assert.equal((await client.call({ address, method, request: OK }, options)).response, "x");
  const events = await collect(client.streams({ address, method, request: "message a\nmessage b\nok" }, options));
  assert.deepEqual(
    events.map((event) => event.response ?? event.status),
    ["a", "b", "OK"],
  );
  assert.deepEqual(decoded, ["bad", "bad", "bad", "x", "a", "b"]);
});

test("a reply that does not decode is retried if its status is listed, and loses to a hedge", async () => {
  const decode = (bytes) => (text(bytes) === "bad" ? assert.fail("bad") : text(bytes));
  const run = async (request, options) => {
    const { status, response, attempts } = await client.call({ address, method, request }, { ...options, decode });
    return `${response ?? status} ${attempts}`;
  };
  const badOnce = (key) => `track ${key}\nfirst 1 message bad\nlater 1 message good\nok`;
  assert.equal(await run(badOnce("listed"), { retries: 1, retryOn: ["INTERNAL"] }), "good 2");
  assert.equal(await run(badOnce("unlisted"), { retries: 1 }), "INTERNAL 1");
  const race = "track race\nfirst 1 sleep 500\nfirst 1 message bad\nlater 1 sleep 1000\nlater 1 message good\nok";
  assert.equal(await run(race, { hedge: 100, retries: 1, retryOn: ["INTERNAL"] }), "good 2");
});

test("without a policy that heeds failures, a slow decoder runs outside the timeout, in the order of reading", async () => {
  const seen = [];
  const decode = (bytes) => seen.push(text(bytes)) && new Promise((resolve) => setTimeout(resolve, 600, "late"));
  const batch = { address, method, request: ["sleep 50\nmessage a\nok", "message b\nok"] };
  const outcomes = await collect(client.scatter(batch, { decode, timeoutMs: 500, ordered: true }));
  assert.deepEqual(
    [statuses(outcomes), seen],
    [
      ["OK", "OK"],
      ["a", "b"],
    ],
  );
});

test("a call that the throttle kept from retrying has a hint, which its message words as an option", async () => {
  const batch = { address, method, request: Array(600).fill("header grpc-status: 14") };
  const { hint, problem, message } = (await client.gather(batch, { retries: 1, concurrency: 64 })).at(-1);
  assert.equal(hint, "retriesThrottled");
  assert.ok(message.startsWith(`${problem}; `) && message.includes("retryThrottle: false"), message);
});

test("under a quorum the strict form gives every response or throws, whatever the input", async () => {
  const [quick, stuck] = [OK, "hang"].map((request) => ({ address, method, request }));
  async function* stalling() {
    yield quick;
    await new Promise(() => {});
  }
  for (const calls of [[quick, stuck], [quick, stuck].values(), stalling()])
    await assert.rejects(client.responses(calls, { quorum: 1 }), {
      status: "CANCELLED",
      message: /quorum was reached/,
    });
  for (const form of [(calls) => calls, (calls) => calls.values()]) {
    await assert.rejects(client.responses(form([quick]), { quorum: 2 }), {
      status: "CANCELLED",
      message: /out of reach/,
    });
    assert.deepEqual(await client.responses(form([quick, quick]), { quorum: 2, decode: text }), ["x", "x"]);
  }
});

test("headers come from the client, the batch and the call, the nearest first", async () => {
  const own = await createClient({ metadata: new Headers({ a: "client", b: "client", c: "client" }) });
  const call = { address, method, request: "echo-headers\nok", metadata: { c: "call", "d-bin": Uint8Array.of(255) } };
  const [lines] = await own.responses([call], { metadata: { B: "batch", c: "batch" }, decode: text });
  for (const line of ["a: client", "b: batch", "c: call", "d-bin: /w"])
    assert.ok(lines.split("\r\n").includes(line), line);
});

test("a header callback is asked before each attempt, and its failure fails that call unsent", async () => {
  let asked = 0;
  const metadata = async () => ({ token: ++asked === 3 ? assert.fail("logged out") : `t${asked}` });
  const batch = { address, method, request: Array(3).fill("echo-headers\nok") };
  const [first, second, third] = await client.gather(batch, { metadata, concurrency: 1, decode: text });
  assert.match(first.response, /^token: t1$/m);
  assert.match(second.response, /^token: t2$/m);
  assert.deepEqual([third.status, third.sent], ["UNAUTHENTICATED", false]);
  assert.match(third.message, /logged out/);
});

test("a stream's messages have a seq, and its ending has none", async () => {
  const request = [
    "message a\nmessage b\nok",
    "message a\nmessage b\ntrailers grpc-status: 13",
    "message a\nsleep 50\ncut",
  ];
  const events = await collect(client.streams({ address, method, request }, { decode: text }));
  const of = (index) => events.filter((event) => event.index === index);
  assert.deepEqual(of(0)[1], { index: 0, address, seq: 1, response: "b" });
  assert.deepEqual(["seq" in of(0)[2], "response" in of(0)[2], of(0)[2].ok], [false, false, true]);
  const words = (index) => of(index).map((event) => event.response ?? event.status);
  assert.deepEqual(
    [words(1), words(2)],
    [
      ["a", "b", "INTERNAL"],
      ["a", "UNAVAILABLE"],
    ],
  );
});

test("a message that does not decode ends its stream alone, at the server too", async () => {
  const decode = (bytes) => (text(bytes) === "bad" ? assert.fail("bad message") : text(bytes));
  const request = ["track cut\nmessage bad\nmessage more\nhang", "track kept\nmessage good\nhang"];
  const running = client.streams({ address, method, request }, { decode });
  const events = [(await running.next()).value, (await running.next()).value].sort((a, b) => a.index - b.index);
  assert.deepEqual([events[0].status, events[0].message], ["INTERNAL", "cannot decode the reply: bad message"]);
  assert.equal(events[1].response, "good");
  await opened("cut", 0);
  await opened("kept", 1);
  await running.return();
  await opened("kept", 0);
});

test("a consumer that stops reading slows the server down", async () => {
  const request = "track flood\nflood 100000 10000\nok";
  for await (const _ of client.streams({ address, method, request }, { bufferSize: 100_000 })) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    assert.ok((await tally(address, "flood")).chunks < 5000);
    break;
  }
});
