// Polling, waves, failure budgets, draining and automatic concurrency, in `allcall/full`.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Code, ConnectError } from "@connectrpc/connect";
import { createClient as createSmallClient } from "allcall";
import { createClient } from "allcall/full";
import { descriptorSet, Library, libraryFleet, libraryServer } from "./support/library.js";
import { collect } from "./support/scripts.js";
import { deadAddress } from "./support/servers.js";

const client = await createClient({ descriptorSet });
const status = { method: "test.Library/Status", request: {} };
const restart = (address, millis = 0) => ({ address, method: "test.Library/Restart", request: { millis } });
const told = (outcomes) => outcomes.map(({ status, sent }) => (sent === false ? "unsent" : status));
const healthy = (count) => Array(count).fill({});

/** The two ways to make a batch's calls. Each gives the outcomes, and why it stopped. */
const WAYS = {
  async scatter(batch, options) {
    const running = client.scatter(batch, { ...options, ordered: true });
    return [await collect(running), running.stopped];
  },
  async job(batch, options) {
    const job = await client.job(batch, options);
    return [await collect(job), job.stopped];
  },
};

for (const [way, run] of Object.entries(WAYS)) {
  test(`${way}: a wave starts when the one before has ended and the pause is over`, async () => {
    const { servers, address } = await libraryFleet(...healthy(5));
    // No call of a wave is answered until all of them have arrived.
    for (const wave of [servers.slice(1, 3), servers.slice(3)])
      for (const server of wave)
        server.onCall = async () => {
          while (wave.some(({ log }) => log.length === 0)) await sleep(1);
        };
    const [outcomes, stopped] = await run(restart(address), { waves: [1, "40%"], pauseMs: 50 });
    assert.deepEqual([told(outcomes), stopped], [Array(5).fill("OK"), undefined]);
    const [first, ...rest] = servers.map(({ log }) => log[0]);
    const secondEnded = Math.max(rest[0].ended, rest[1].ended);
    const waits = rest.map(({ began }, at) => began - (at < 2 ? first.ended : secondEnded));
    assert.ok(Math.min(...waits) >= 48, `${waits}`);
  });

  test(`${way}: a rollout stops at a failing wave, and cuts no call off`, async () => {
    const { servers, address } = await libraryFleet({}, { isBroken: true }, ...healthy(3));
    const [outcomes, stopped] = await run(restart(address, 50), { waves: [1, 2] });
    assert.deepEqual([told(outcomes), stopped], [["OK", "INTERNAL", "OK", "unsent", "unsent"], "tooManyFailures"]);
    assert.deepEqual([servers[2].log[0].wasCut, servers[3].log, servers[4].log], [false, [], []]);
  });

  test(`${way}: with automatic concurrency, calls that a quota refuses are sent again`, async () => {
    let running = 0;
    const server = await libraryServer({
      async onCall() {
        if (running === 2) throw new ConnectError("no room", Code.ResourceExhausted);
        running += 1;
        await sleep(20);
        running -= 1;
      },
    });
    const batch = restart(Array(30).fill(server.address));
    assert.ok(told((await run(batch, {}))[0]).includes("RESOURCE_EXHAUSTED"));
    const [outcomes] = await run(batch, { concurrency: "auto" });
    assert.deepEqual(told(outcomes), Array(30).fill("OK"));
    assert.ok(outcomes.some(({ attempts }) => attempts > 1));
  });

  test(`${way}: maxFailures allows that many`, async () => {
    const { address } = await libraryFleet({ isBroken: true }, {}, { isBroken: true }, {});
    const within = async (maxFailures) => told((await run(restart(address), { maxFailures, concurrency: 1 }))[0]);
    assert.deepEqual(await within(0), ["INTERNAL", "unsent", "unsent", "unsent"]);
    assert.deepEqual(await within(1), ["INTERNAL", "OK", "INTERNAL", "unsent"]);
    assert.deepEqual(await within(Infinity), ["INTERNAL", "OK", "INTERNAL", "OK"]);
  });

  test(`${way}: drain lets the running calls finish, and starts no other`, async () => {
    const controller = new AbortController();
    const { servers, address } = await libraryFleet({ onCall: () => controller.abort() }, {});
    const options = { drain: controller.signal, concurrency: 1 };
    const [outcomes, stopped] = await run(restart(address, 50), options);
    assert.deepEqual([told(outcomes), stopped, servers[0].log[0].wasCut], [["OK", "unsent"], "cancelled", false]);
    assert.deepEqual(told((await run(restart(address), options))[0]), ["unsent", "unsent"]);
    assert.deepEqual([servers[0].log.length, servers[1].log.length], [1, 0]);
    assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  });

  test(`${way}: pollMs makes a call again until it succeeds, or gives its last answer`, async () => {
    const { servers, address } = await libraryFleet({}, { isBroken: true });
    servers[0].onCall = () => (servers[0].isBroken = servers[0].log.length < 3);
    const [[mended]] = await run({ ...status, address: address[0] }, { pollMs: 5 });
    assert.deepEqual([mended.status, mended.attempts], ["OK", 3]);
    const [[broken]] = await run({ ...status, address: address[1] }, { pollMs: 5, timeoutMs: 1000 });
    assert.deepEqual([broken.status, broken.message, broken.attempts > 1], ["INTERNAL", "broken", true]);
  });
}

test("a reply that `decode` refuses is a failure for waves, maxFailures and pollMs", async () => {
  const { address } = await libraryFleet(...healthy(2));
  let refusals;
  function decode() {
    if (refusals-- > 0) throw new Error("not ready");
  }
  for (const [options, expected] of [
    [{ waves: [1] }, ["INTERNAL", "unsent"]],
    [{ maxFailures: 0 }, ["INTERNAL", "unsent"]],
    [{ pollMs: 1 }, ["OK", "OK"]],
  ]) {
    refusals = 1;
    assert.deepEqual(
      told(await client.gather({ ...status, address }, { ...options, concurrency: 1, decode })),
      expected,
    );
  }
});

test("a client's policies hold for its batches, also with a method descriptor, and a batch can undo them", async () => {
  const { address } = await libraryFleet({ isBroken: true }, {});
  const careful = await createClient({ waves: [1] });
  const batch = { address, method: Library.method.status, request: {} };
  assert.deepEqual(told(await careful.gather(batch)), ["INTERNAL", "unsent"]);
  assert.deepEqual(told(await careful.gather(batch, { waves: [] })), ["INTERNAL", "OK"]);
  await assert.rejects(careful.responses(batch), { status: "INTERNAL" });

  const drained = await createClient({ drain: AbortSignal.abort() });
  assert.deepEqual(told(await drained.gather(batch, { drain: new AbortController().signal })), ["unsent", "unsent"]);
  await assert.rejects(drained.responses(batch), { status: "CANCELLED" });
});

test("a graph inherits neither waves nor a failure budget from its client", async () => {
  const { address } = await libraryFleet({ isBroken: true }, {});
  const builder = await (await createClient({ descriptorSet, waves: [1], maxFailures: 0 })).graphBuilder();
  const answer = builder.call({ address, method: status.method, want: ["version"], skipFailures: true });
  builder.output("codes", answer.codes);
  assert.deepEqual((await builder.build().run()).outputs.codes.values, [13, 0]);
  assert.throws(() => builder.build({ waves: [1] }), /`waves` must be left out for a graph/);
});

test("over plain gRPC, a polled server that is down is dialled again at that interval", async () => {
  const address = await deadAddress();
  const direct = await createClient({ descriptorSet, protocol: "grpc" });
  assert.equal((await direct.call({ ...status, address })).status, "UNAVAILABLE");
  await libraryServer({ isGrpc: true, port: Number(new URL(address).port) });
  await sleep(10);
  // Under gRPC's own backoff, the attempts of the first second would fail without a dial.
  const outcome = await direct.call({ ...status, address }, { pollMs: 5 });
  assert.deepEqual([outcome.status, outcome.attempts], ["OK", 1]);
});

test("a bad policy is refused before anything is sent", async () => {
  const server = await libraryServer();
  for (const [options, message] of [
    [{ waves: 1 }, /`waves` must be an array/],
    [{ waves: [0] }, /`waves` must be an array of whole numbers from 1/],
    [{ waves: [0.25] }, /or of shares such as "25%"/],
    [{ waves: ["150%"] }, /`waves`: a wave is .* a share up to 100%/],
    [{ pauseMs: 10 }, /`pauseMs` needs `waves`/],
    [{ maxFailures: -1 }, /`maxFailures` must be a whole number/],
    [{ pollMs: "1s" }, /`pollMs` must be a number of milliseconds/],
    [{ concurrency: "many" }, /`concurrency` must be a whole number of at least 1, or "auto"/],
    [{ drain: true }, /`drain` must be an AbortSignal/],
  ])
    for (const run of Object.values(WAYS))
      await assert.rejects(run(restart(server.address), options), { status: "INVALID_ARGUMENT", message });
  assert.deepEqual(server.log, []);
});

test("the small entry says where these policies are", async () => {
  const message = /`waves` must be left out, except in allcall\/full/;
  for (const protocol of ["grpc-web", "grpc"]) {
    await assert.rejects(createSmallClient({ protocol, waves: [1] }), { message });
    await assert.rejects(createSmallClient({ protocol, concurrency: "auto" }), { message: /must be a whole number/ });
    await assert.rejects((await createSmallClient({ protocol })).gather([], { waves: [1] }), { message });
  }
});
