// Plain gRPC from Node: against grpcio, and against servers that misbehave.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http2 from "node:http2";
import * as net from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { createClient } from "allcall";
import { createClient as createFullClient } from "allcall/full";
import { collect, method, tally, text } from "./support/scripts.js";
import {
  deadAddress,
  eventually,
  firstLine,
  PACKAGE,
  pythonWith,
  ROOT,
  scriptedServer,
  temporaryFolder,
} from "./support/servers.js";
import { shopServer } from "./support/shop.js";

const files = ["certificate.pem", "key.pem"].map((name) => join(temporaryFolder(), name));
const making =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=words.test -addext subjectAltName=DNS:words.test";
execFileSync("openssl", [...making.split(" "), "-out", files[0], "-keyout", files[1]], { stdio: "ignore" });
const [cert, key] = files.map((file) => readFileSync(file));

const [ports, scripted, dead, shop] = await Promise.all([
  firstLine(pythonWith("grpcio"), [join(ROOT, "tests/fixtures/streams/server.py"), ...files]),
  scriptedServer(),
  deadAddress(),
  shopServer(),
]);
const [address, secure] = ports.split(" ").map((port) => `127.0.0.1:${port}`);
const grpcClient = (options) => createClient({ protocol: "grpc", ...options });
const client = await grpcClient();
const words = (name, more) => ({ address, method: `test.Words/${name}`, ...more });
const told = (events) => events.map((event) => event.response ?? event.status);

/** Starts a server that is closed after the test, with its connections. */
async function listen(context, server, ...where) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(...(where.length > 0 ? where : [0, "127.0.0.1"])), "listening");
  context.after(() => server.close() && sockets.map((socket) => net.Socket.prototype.destroy.call(socket)));
  return { address: `127.0.0.1:${server.address().port}`, sockets };
}

/** A Node server that answers each call with its `:authority`, after `delay`. */
function authorityServer(settings, delay = 0) {
  return http2.createServer({ settings }).on("stream", async (stream, headers) => {
    stream.on("error", () => {}).resume();
    await sleep(delay);
    if (stream.destroyed) return;
    const name = Buffer.from(headers[":authority"]);
    stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
    stream.end(Buffer.concat([Uint8Array.of(0, 0, 0, 0, name.length), name]));
  });
}

test("grpcio answers each of the four kinds of method", async () => {
  const options = { decode: text };
  const request = Array.from({ length: 2000 }, (_, number) => String(number));
  assert.deepEqual(await client.responses(words("Echo", { request }), options), request);
  const large = "x".repeat(20 << 20);
  assert.ok((await client.call(words("Echo", { request: large }), options)).response === large);
  assert.deepEqual(told(await collect(client.streams(words("Spell", { request: "ab" }), options))), ["a", "b", "OK"]);
  const joined = [["a", "b"], [], new Set(["c", "d"])].map((requests) => words("Join", { requests }));
  assert.deepEqual(await client.responses(joined, options), ["a+b", "", "c+d"]);
  const shouted = client.streams([words("Shout", { requests: ["a", "stop", "b"] })], options);
  assert.deepEqual(told(await collect(shouted)), ["A", "ABORTED"]);
});

test("a two-way call can answer each reply, and its iterator is closed when the server ends it", async () => {
  let [heard, isClosed] = [() => {}, false];
  async function* requests() {
    try {
      for (let word = "a"; ; word = word.length < 3 ? `${word}a` : "stop") {
        const reply = new Promise((resolve) => (heard = resolve));
        yield word;
        if (word !== "stop") await reply;
      }
    } finally {
      isClosed = true;
    }
  }
  const seen = [];
  for await (const event of client.streams([words("Shout", { requests: requests() })], { decode: text }))
    heard(seen.push(event));
  assert.deepEqual(told(seen), ["A", "AA", "AAA", "ABORTED"]);
  await eventually(() => isClosed);
});

test("requests that break off reset the stream, and never end it as if they were whole", async (context) => {
  const sent = [];
  const tap = net.createServer((socket) => {
    socket.on("data", (chunk) => sent.push(chunk));
    const onward = net.connect(address.split(":")[1], "127.0.0.1").on("error", () => {});
    socket
      .pipe(onward)
      .pipe(socket)
      .on("close", () => onward.destroy());
  });
  async function* requests() {
    yield "a";
    await sleep(50);
    throw new Error("the disk is gone");
  }
  const outcome = await client.call(
    words("Join", { address: (await listen(context, tap)).address, requests: requests() }),
  );
  assert.deepEqual([outcome.status, outcome.sent], ["CANCELLED", true]);
  assert.match(outcome.message, /the disk is gone/);
  const [DATA, HEADERS, RESET, END_STREAM, PREFACE] = [0, 1, 3, 1, 24];
  const frames = await eventually(() => {
    const [bytes, found] = [Buffer.concat(sent), []];
    for (let at = PREFACE; at + 9 <= bytes.length; at += 9 + bytes.readUIntBE(at, 3))
      found.push([bytes[at + 3], bytes[at + 4]]);
    return found.some(([type]) => type === RESET) && found;
  });
  assert.ok(!frames.some(([type, flags]) => [DATA, HEADERS].includes(type) && flags & END_STREAM));
});

test("a server that does not read holds back an endless stream of requests", async (context) => {
  const deaf = await listen(
    context,
    http2.createServer().on("stream", (stream) => stream.on("error", () => {})),
  );
  let taken = 0;
  function* requests() {
    for (; ; taken++) yield new Uint8Array(10_000);
  }
  const outcome = await client.call({ address: deaf.address, method, requests: requests(), timeoutMs: 500 });
  assert.ok(outcome.status === "DEADLINE_EXCEEDED" && taken > 0 && taken < 100, `${outcome.status} after ${taken}`);
});

test("TLS takes an authority, a client certificate and a name, and each fault is told in words", async () => {
  const call = words("Echo", { address: secure, request: "x" });
  const tls = { ca: cert, cert, key, servername: "words.test" };
  const through = async (options, more) => (await grpcClient(options)).call({ ...call, ...more });
  assert.ok((await through({ tls })).ok);
  assert.ok((await through({ tls: { cert, key, rejectUnauthorized: false } })).ok);
  for (const [options, more, message] of [
    [{ tls: { ...tls, ca: undefined } }, {}, /self.signed certificate/],
    [{ tls: { ...tls, servername: "other.test" } }, {}, /other\.test.*words\.test/],
    [{ tls: { ca: cert, servername: "words.test" } }, {}, /cannot connect to/],
    [{}, {}, /try an https:\/\/ address$/],
    [{ tls: true }, { address }, /cannot connect to/],
  ]) {
    const outcome = await through(options, more);
    assert.deepEqual([outcome.status, outcome.sent], ["UNAVAILABLE", false]);
    assert.match(outcome.message, message);
  }
  await assert.rejects(grpcClient({ tls: { cert, key: "junk" } }), /cannot use `tls`/);
  await assert.rejects(grpcClient({ tls: { cacert: cert } }), /unknown option `cacert`/);
  await assert.rejects(grpcClient({ credentials: "omit" }), /`credentials` must be left out/);
  await assert.rejects(createClient({ tls }), /`tls` must be left out, except with protocol: "grpc"/);
});

test("`allcall/full` reflects, streams plain objects and runs jobs over it", async () => {
  const full = await createFullClient({ protocol: "grpc" });
  const to = { address: shop.address, method: "shop.Shop/Echo" };
  assert.deepEqual(
    await full.responses([
      { ...to, request: { count: 1 } },
      { ...to, requests: [{ count: 2 }].values() },
    ]),
    [{ count: 1 }, { count: 2 }],
  );
  const refused = await full.call({ ...to, method: "shop.Shop/Refuse", request: {} });
  assert.equal(refused.details[0].decoded.reason, "SOLD_OUT");
  const [row] = await collect(await full.job({ ...to, name: "in.csv", requests: "count\n3\n" }));
  assert.deepEqual(row.response, { count: 3 });
});

test("each way in which a reply can end has its status, and says whether the call may have run", async () => {
  for (const [request, expected] of [
    ["header grpc-status: 5", "NOT_FOUND true"],
    ["message x\ntrailers grpc-status: 9", "FAILED_PRECONDITION true"],
    ["message x", "UNKNOWN true"],
    ["http 503\nheader content-type: text/html", "UNAVAILABLE true"],
    ["reset 8", "CANCELLED true"],
    ["message x\nreset 11", "RESOURCE_EXHAUSTED true"],
    ["reset 7", "UNAVAILABLE false"],
    ["track refused\nfirst 2 reset 7\nmessage x\nok", "OK undefined"],
    ["goaway\nsleep 50\nmessage x\nok", "OK undefined"],
    ["cut", "UNAVAILABLE true"],
    ["message x\ncut", "UNAVAILABLE true"],
  ]) {
    const { status, sent, message } = await client.call({ address: scripted, method, request });
    assert.equal(`${status} ${sent}`, expected, `${request}: ${message}`);
  }
  const request = "echo-headers\ntrailers grpc-status: 0 | a: 1 | a: 2";
  const options = { metadata: { b: ["1", "2"] }, keepMetadata: true, decode: text };
  const { response, trailers } = await client.call({ address: scripted, method, request }, options);
  assert.match(response, /b: 1\r\nb: 2\r\n/);
  assert.deepEqual(trailers, [
    ["a", "1"],
    ["a", "2"],
  ]);
});

test("a call that never connected is unsent, moves to a live replica, and can wait for its server", async (context) => {
  const silent = await listen(context, net.createServer());
  const outcomes = await client.gather({ address: [dead, silent.address], method, request: "" }, { timeoutMs: 300 });
  assert.deepEqual(
    outcomes.map(({ status, sent }) => `${status} ${sent}`),
    ["UNAVAILABLE false", "DEADLINE_EXCEEDED false"],
  );
  const spread = await client.gather(words("Echo", { address: [dead, address], request: ["a", "b", "c"] }), {
    spread: true,
  });
  assert.ok(spread.every((outcome) => outcome.ok && outcome.address === address));

  const late = new URL(await deadAddress());
  const waiting = client.call({ address: late.host, method, request: "" }, { waitForReady: true });
  await sleep(200);
  await listen(context, authorityServer(), late.port, "127.0.0.1");
  assert.ok((await waiting).ok);
});

test("calls share a connection, and open more at a server's limit on streams", async (context) => {
  const roomy = await listen(context, authorityServer());
  await client.responses({ address: roomy.address, method, request: Array(200).fill("") });
  const narrow = await listen(context, authorityServer({ maxConcurrentStreams: 2 }, 500));
  await client.responses({ address: narrow.address, method, request: Array(10).fill("") });
  assert.ok(roomy.sockets.length === 1 && narrow.sockets.length > 1 && narrow.sockets.length <= 5);
});

test("many cancelled calls do not fail the others, and a consumer that stops reading slows the server down", async () => {
  const request = Array.from({ length: 1500 }, (_, at) => `track many-${at}\nfirst 1 hang\nmessage x\nok`);
  await client.responses({ address: scripted, method, request }, { hedge: 20, retryThrottle: false });
  const flood = { address: scripted, method, request: "track flood\nflood 100000 10000\nok" };
  for await (const _ of client.streams(flood, { bufferSize: 100_000 })) {
    await sleep(500);
    assert.ok((await tally(scripted, "flood")).chunks < 1000);
    break;
  }
  await eventually(async () => (await tally(scripted, "flood")).open === 0);
});

test("it reaches a unix socket, and can set the authority", async (context) => {
  const path = join(temporaryFolder(), "socket");
  await listen(context, authorityServer(), path);
  const named = await grpcClient({ authority: "routed.test" });
  assert.deepEqual(await named.responses({ address: `unix://${path}`, method, request: "" }, { decode: text }), [
    "routed.test",
  ]);
});

test("Node exits by itself after a batch, and not during one", async () => {
  const script = `
    import { createClient } from "allcall";
    const client = await createClient({ protocol: "grpc" });
    for (const request of ["message x\\nok", "sleep 200\\nmessage x\\nok"])
      console.log((await client.call({ address: "${scripted}", method: "a.B/C", request }, { timeoutMs: 0 })).status);
    await client.call({ address: "${dead}", method: "a.B/C", request: "" });`;
  const ran = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script], {
    cwd: PACKAGE,
    timeout: 30_000,
  });
  assert.equal(ran.stdout, "OK\nOK\n");
});

test("over gRPC-Web, a plain gRPC server and a stream of requests each point to the protocol", async () => {
  const call = { address: shop.address, method: "shop.Shop/Echo", request: {} };
  const web = await createClient();
  for (const outcome of [await web.call({ ...call, request: "" }), await (await createFullClient()).call(call)])
    assert.ok(outcome.hint === "usePlainGrpc" && !outcome.message.includes("CORS"), outcome.message);
  await assert.rejects(web.call(words("Join", { requests: [] })), /needs protocol: "grpc"/);
});

test("over gRPC-Web, a quiet server outlasts the time limits of Node's fetch", async (context) => {
  await fetch(dead).catch(() => {});
  const shared = Object.getOwnPropertySymbols(globalThis).filter((name) =>
    name.description.startsWith("undici.globalDispatcher"),
  );
  for (const name of shared.slice(0, 1)) {
    const usual = globalThis[name];
    globalThis[name] = new usual.constructor({ headersTimeout: 1, bodyTimeout: 1 });
    context.after(() => (globalThis[name] = usual));
  }
  const batch = {
    address: scripted,
    method,
    request: ["sleep 3000\nmessage a\nok", "flush\nsleep 3000\nmessage b\nok"],
  };
  const [patient, plain] = await Promise.all(
    [{}, { fetch }].map(async (options) => (await createClient(options)).gather(batch)),
  );
  assert.deepEqual(
    [...patient, ...plain].map(({ status }) => status),
    ["OK", "OK", "UNAVAILABLE", "UNAVAILABLE"],
  );
});
