// What only a real browser shows: CORS, its six connections, and proxies' replies.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchChromium } from "./support/browser.js";
import { method, tally } from "./support/scripts.js";
import { deadAddress, eventually, PACKAGE, scriptedServer, staticSite } from "./support/servers.js";

const [address, site, browser] = await Promise.all([scriptedServer(), staticSite(PACKAGE), launchChromium()]);
after(() => browser.close());
const page = await browser.newPage();
await page.goto(site);
await page.evaluate(async () => {
  globalThis.client = await (await import("/dist/index.js")).createClient();
  globalThis.decode = (bytes) => new TextDecoder().decode(bytes);
});

function gather(request, options, to = address) {
  const run = ([batch, options]) => globalThis.client.gather(batch, { ...options, decode: globalThis.decode });
  return page.evaluate(run, [{ address: to, method, request }, options]);
}
const opened = (key, count) => eventually(async () => (await tally(address, key)).open === count);

for (const [name, script, status, says] of [
  ["a good reply, one byte at a time", "drip\nmessage hello\nok", "OK", /^hello$/],
  ["a last trailer line without a line end", "message hello\ntrailer-frame grpc-status: 0", "OK", /^hello$/],
  ["HTTP 503 with a page", "http 503\nheader content-type: text/html\nraw <html>", "UNAVAILABLE", /503/],
  ["HTTP 404 with no body", "http 404\nheader content-type:", "UNIMPLEMENTED", /404/],
  ["a message cut short", "raw \\x00\\x00\\x00\\x00\\x09abc", "INTERNAL", /frame/],
  ["trailers only", "header grpc-status: 5\nheader grpc-message: gone", "NOT_FOUND", /^gone$/],
  ["an error trailer", "flush\ntrailers grpc-status: 9 | grpc-message: early", "FAILED_PRECONDITION", /^early$/],
  ["an error after a message", "message a\ntrailers grpc-status: 10 | grpc-message: late", "ABORTED", /^late$/],
  [
    "an error in the headers with an empty trailer frame",
    "header grpc-status: 3\nheader grpc-message: no key\nraw \\x80\\x00\\x00\\x00\\x00",
    "INVALID_ARGUMENT",
    /^no key$/,
  ],
  ["an error that CORS hides", "hide\nheader grpc-status: 3", "UNKNOWN", /Access-Control-Expose-Headers/],
]) {
  test(`${name} is ${status}`, async () => {
    const [outcome] = await gather(script);
    assert.equal(outcome.status, status);
    assert.match(outcome.response ?? outcome.message, says);
  });
}

test("a reply gives the same outcome wherever it is split", async () => {
  const answers = await page.evaluate(
    async (batch) => {
      const { createClient } = await import("/dist/index.js");
      const reply = Uint8Array.from("\0\0\0\0\x02hi\x80\0\0\0\x10grpc-status: 0\r\n", (byte) => byte.charCodeAt(0));
      let offset = 0;
      const split = async () => {
        const chunks = [reply.slice(0, offset), reply.slice(offset++)];
        const pull = (stream) => (chunks.length > 0 ? stream.enqueue(chunks.shift()) : stream.close());
        return new Response(new ReadableStream({ pull }), { headers: { "content-type": "application/grpc-web" } });
      };
      const client = await createClient({ fetch: split });
      return client.responses({ ...batch, request: Array(reply.length + 1).fill("") }, { decode: globalThis.decode });
    },
    { address, method },
  );
  assert.deepEqual(answers, Array(29).fill("hi"));
});

test("a rejected fetch is UNAVAILABLE, with a hint about CORS", async () => {
  const [outcome] = await gather("", {}, await deadAddress());
  assert.equal(outcome.status, "UNAVAILABLE");
  assert.match(outcome.message, /CORS/);
});

test("a path is on the page's own origin", async () => {
  const [outcome] = await gather("", {}, "/api");
  assert.deepEqual([outcome.address, outcome.status], [`${site}/api`, "UNIMPLEMENTED"]);
});

test("500 calls at once with a one-second timeout all succeed, though they take longer in all", async () => {
  const began = performance.now();
  const outcomes = await gather(Array(500).fill("sleep 20\nmessage x\nok"), { timeoutMs: 1000, concurrency: 500 });
  assert.deepEqual(
    outcomes.filter(({ ok }) => !ok),
    [],
  );
  assert.equal(outcomes.length, 500);
  assert.ok(performance.now() - began > 1000);
});

test("a call behind six streams waits outside its timeout, and each signal ends only its own stream", async () => {
  await page.evaluate(
    (batch) => {
      globalThis.controllers = Array.from({ length: 7 }, (_, number) => {
        const controller = new AbortController();
        const request = `track stream${number}\nmessage x\nhang`;
        globalThis.client.streams({ ...batch, request }, { signal: controller.signal }).next();
        return controller;
      });
    },
    { address, method },
  );
  const open = () => Promise.all([0, 1, 2, 3, 4, 5, 6].map(async (n) => (await tally(address, `stream${n}`)).open));
  await eventually(async () => (await open()).join("") === "1111110");
  const unary = gather("message x\nok", { timeoutMs: 1000 });
  await new Promise((resolve) => setTimeout(resolve, 1200));
  await page.evaluate(() => globalThis.controllers[1].abort());
  assert.equal((await unary)[0].status, "OK");
  await opened("stream6", 1);
  assert.equal((await open()).join(""), "1011111");
  await page.evaluate(() => globalThis.controllers.map((controller) => controller.abort()));
  await eventually(async () => (await open()).join("") === "0000000");
});
