// Showing a batch's failures together, and running them again by themselves.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  ended,
  open,
  openForEachTest,
  page,
  relayedConsole,
  run,
  screenshots,
  staticConsole,
} from "../support/console.js";
import { faultyProxy, never } from "../support/faulty-proxy.js";
import { cells, counts, downloadedRows, fillBatch, fleet, groupBy, settled, textOf } from "../support/results.js";
import { eventually } from "../support/servers.js";

await openForEachTest(await staticConsole());

const method = "demo.Model/Classify";
const requestsOf = (ids) => [...ids].map((id) => ({ id, text: "good" }));
const failing = (ids) => (id) => (ids.includes(id) ? { code: 13, message: `no ${id}` } : undefined);

async function twoProxies() {
  return Promise.all((await fleet()).slice(0, 2).map(faultyProxy));
}

/** Resolves to the calls that each proxy got. */
async function runAgain(proxies, state, name = "Run failures again") {
  for (const proxy of proxies) proxy.calls = [];
  await button(name).click();
  await ended(state);
  return proxies.map((proxy) => proxy.calls.toSorted().join(""));
}

test("with cross and repeat, only the failed calls are made again, twice, and the download is the whole job", async () => {
  const proxies = await twoProxies();
  const addresses = proxies.map((proxy) => proxy.address);
  [proxies[0].answer, proxies[1].answer] = [failing("b"), failing("ac")];
  await fillBatch({ addresses, method, requests: requestsOf("abc"), repeat: 2 });
  await run(/^Done: 6 of 12/);
  const first = await downloadedRows();
  await groupBy(".label");

  // The calls are those of the run, whatever the form says by now.
  await page.locator("#request").fill('{"id":"z"}');
  [proxies[0].answer, proxies[1].answer] = [failing(""), failing("c")];
  assert.deepEqual(await runAgain(proxies, /^Done: 10 of 12/), ["bb", "aacc"]);
  assert.deepEqual(await counts(), ["OK 10", "INTERNAL 2"]);
  await settled();
  assert.deepEqual(await page.locator("#groups .group-size").allTextContents(), ["10", "2"]);
  proxies[1].answer = failing("");
  assert.deepEqual(await runAgain(proxies, /^Done: 12 of 12/), ["", "cc"]);

  const rows = await downloadedRows();
  assert.deepEqual(
    rows.map(({ index, address, line, input, response }) => [index, address, line, input.id, response.id]),
    [..."aabbccaabbcc"].map((id, index) => [index, addresses[index % 2], "abc".indexOf(id) + 1, id, id]),
  );
  for (const row of first.filter(({ code }) => code === 0)) assert.deepEqual(rows[row.index], row);
  assert.deepEqual(await counts(), ["OK 12"]);
  assert.ok(await page.locator("#failures").isHidden());
});

test("with spread, each failed row is sent once more, to a replica", async () => {
  const proxies = await twoProxies();
  const answerAll = (ids) => proxies.map((proxy) => Object.assign(proxy, { answer: failing(ids) }));
  const sent = (calls) => [...calls.join("")].sort().join("");
  answerAll("bdf");
  await fillBatch({
    addresses: proxies.map(({ address }) => address),
    method,
    requests: requestsOf("abcdef"),
    layout: "spread",
  });
  await run(/^Done: 3 of 6/);
  assert.equal(sent(await runAgain(answerAll("d"), /^Done: 5 of 6/)), "bdf");
  assert.equal(sent(await runAgain(answerAll(""), /^Done: 6 of 6/)), "d");
  assert.equal((await downloadedRows()).map((row) => row.index + row.response.id).join(), "0a,1b,2c,3d,4e,5f");
});

test("a stream that is run again has only its new messages", async () => {
  const proxies = await twoProxies();
  const logLine = (level) => Buffer.from(`\x12${String.fromCharCode(level.length)}${level}`);
  const answer = (levels, code) => () => ({ replies: levels.map(logLine), code });
  [proxies[0].answer, proxies[1].answer] = [answer(["kept"], 0), answer(["old", "old", "old"], 13)];
  await fillBatch({ addresses: proxies.map(({ address }) => address), method: "demo.Logs/Tail" });
  await run(/^Done: 1 of 2/);
  const rows = async () => (await downloadedRows()).map((row) => `${row.index} ${row.status ?? row.response.level}`);
  proxies[1].answer = answer(["newer"], 10);
  await button("Run failures again").click();
  await button("ABORTED 1").waitFor();
  await ended();
  assert.deepEqual(await rows(), ["0 kept", "0 OK", "1 newer", "1 ABORTED"]);
  proxies[1].answer = answer(["new", "newest"], 0);
  await runAgain(proxies, /^Done: 2 of 2/);
  assert.deepEqual(await rows(), ["0 kept", "0 OK", "1 new", "1 newest", "1 OK"]);
  assert.deepEqual(await cells("response.level"), ["kept", "", "new", "newest", ""]);
});

test("failures show together and say whether they may have run, and those not sent can run alone", async () => {
  const [proxy] = await twoProxies();
  proxy.answer = (id) => (id === "c" ? never() : failing("b")(id));
  await fillBatch({ addresses: [proxy.address], method, requests: requestsOf("abcde"), concurrency: 1 });
  await page.locator("#batch-run").click();
  await eventually(() => proxy.calls.includes("c"));
  await page.keyboard.press("Escape");
  await ended(/^Cancelled/);

  await button("All failures 4").click();
  assert.deepEqual(await cells("status"), ["INTERNAL", "CANCELLED", "CANCELLED", "CANCELLED"]);
  assert.deepEqual(await cells("sent"), ["may have run", "may have run", "not sent", "not sent"]);
  assert.equal(await textOf("#row-count"), "4 of 5 rows");
  await screenshots("results-failures");
  await button("May have run 2").click();
  assert.deepEqual(await cells("input.id"), ["b", "c"]);
  await button("Not sent 2").click();
  assert.deepEqual(await cells("input.id"), ["d", "e"]);
  await button("Show all rows").click();

  assert.deepEqual(await runAgain([proxy], /^Done: 3 of 5/, "Run only those not sent"), ["de"]);
  assert.ok(await page.locator("#partial").isVisible(), "one call is still cut short");
});

test("a failure that may have run keeps its row when a later run is cancelled before it", async () => {
  const [proxy] = await twoProxies();
  proxy.answer = failing("ab");
  await fillBatch({ addresses: [proxy.address], method, requests: requestsOf("ab"), concurrency: 1 });
  await run();
  proxy.answer = never;
  await button("Run failures again").click();
  await eventually(() => proxy.calls.length === 3);
  await page.locator("#batch-cancel").click();
  await ended(/^Cancelled/);
  assert.deepEqual(
    (await downloadedRows()).map(({ status, sent }) => `${status} ${sent}`),
    ["CANCELLED true", "INTERNAL true"],
  );
});

test("through allcall ui, calls to a closed port are not sent, and stay out of the waterfall when run again", async () => {
  await open(await relayedConsole());
  await fillBatch({ method, requests: requestsOf("ab") });
  await run(/^Done: 8 of 10/);
  const before = await downloadedRows();
  await runAgain([], /^Done: 8 of 10/);
  assert.equal(await textOf("#waterfall-caption"), "Waterfall of 8 sent calls");
  await button("Not sent 2").click();
  assert.deepEqual(
    [await cells("index"), await cells("input.id")],
    [
      ["4", "9"],
      ["a", "b"],
    ],
  );
  const succeeded = (rows) => rows.filter(({ code }) => code === 0);
  assert.deepEqual(succeeded(await downloadedRows()), succeeded(before));
});
