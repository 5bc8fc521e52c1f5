// Server streams in the console's results.
import assert from "node:assert/strict";
import { test } from "node:test";
import { button, ended, openForEachTest, page, screenshots, staticConsole } from "../support/console.js";
import { faultyProxy } from "../support/faulty-proxy.js";
import {
  cells,
  counts,
  downloadedFile,
  downloadedRows,
  fillBatch,
  fleet,
  settled,
  textOf,
} from "../support/results.js";
import { eventually } from "../support/servers.js";

await openForEachTest(await staticConsole());

const method = "demo.Logs/Tail";
const scroll = () =>
  page.locator("#table").evaluate((table) => ({
    top: table.scrollTop,
    below: Math.round(table.scrollHeight - table.clientHeight - table.scrollTop),
  }));

test("a tail follows the newest messages of all servers until it is scrolled, and each has its time", async () => {
  const [addresses, began] = [(await fleet()).slice(0, 3), Date.now()];
  await fillBatch({ addresses, method });
  await page.locator("#batch-run").click();
  await eventually(async () => (await scroll()).top > 400);
  assert.ok((await scroll()).below <= 1);
  assert.deepEqual(new Set((await cells("address")).slice(-9)), new Set(addresses));
  const times = await cells("time");
  assert.ok(
    times.every((time) => /^\d\d:\d\d:\d\d\.\d{3}$/.test(time)),
    String(times),
  );

  await page.locator("#table").evaluate((table) => table.scrollTo(0, 60));
  await button("Follow the newest").waitFor();
  const { below } = await scroll();
  await eventually(async () => (await scroll()).below > below + 90);
  assert.equal((await scroll()).top, 60);
  await button("Follow the newest").click();
  await eventually(async () => (await scroll()).below <= 1);
  await screenshots("results-tail");

  await page.keyboard.press("Escape");
  await ended(/^Cancelled/);
  assert.equal((await counts())[1], "CANCELLED 3");
  for (const { time, response } of (await downloadedRows()).filter((row) => "seq" in row)) {
    const [made, received] = [response.time, time].map(Date.parse);
    assert.ok(began <= made && made <= received + 50 && received <= Date.now(), `${response.time} came at ${time}`);
  }
});

test("streams that wait for the browser's six connections say so, for as long as they wait", async () => {
  await fillBatch({ addresses: (await fleet()).slice(0, 1), method, repeat: 9 });
  await page.locator("#batch-run").click();
  await button("MESSAGE").waitFor();
  const open = await eventually(async () => {
    const indices = await cells("index");
    return indices.length > 20 && new Set(indices).size;
  });
  assert.ok(open <= 6);
  assert.match(await textOf("#run-notes"), new RegExp(`^${9 - open} streams are waiting, .* six connections`));
  await screenshots("results-waiting");
  await page.locator("#batch-cancel").click();
  await ended(/^Cancelled/);
  assert.equal(await textOf("#run-notes"), "");
});

test("an endless stream goes on past the limit on memory without its oldest messages, and says so", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  // A LogLine whose message has 2 MiB.
  const line = Buffer.concat([Buffer.of(0x1a, 0x80, 0x80, 0x80, 1), Buffer.alloc(2 << 20, "x")]);
  proxy.answer = () => ({ replies: Array(150).fill(line) });
  await fillBatch({ addresses: [proxy.address], method });
  await page.locator("#batch-run").click();
  await ended(/^Done: 1 of 1/);
  await settled();
  const dropped = Number((await textOf("#run-notes")).match(/^The oldest (\d+) messages/)[1]);
  assert.deepEqual(await counts(), ["OK 1", `MESSAGE ${150 - dropped}`]);
  assert.ok(150 - dropped <= 128, "no more than 256 MiB are held");
  assert.deepEqual((await cells("status")).slice(-2), ["MESSAGE 149", "OK"]);
  await page.locator("#group-by").fill(".level");
  await page.locator("#group-by").press("Enter");
  const { name, text } = await downloadedFile("Groups as JSONL");
  assert.deepEqual([name, JSON.parse(text).count], ["groups-partial.jsonl", 150 - dropped]);
});
