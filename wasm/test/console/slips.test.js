// A slip of the hand, or a return to an earlier run, sends nothing that the user did not mean and loses no work.
import assert from "node:assert/strict";
import { test } from "node:test";
import { button, ended, field, open, openForEachTest, page, relayedConsole, run } from "../support/console.js";
import { copied } from "../support/copying.js";
import { choose, pick, request, says } from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import { demoFleet } from "../support/servers.js";

const [address] = await demoFleet();
const url = await relayedConsole(address);
await openForEachTest(url);

const STORE = `syntax = "proto3"; package demo; message Pair { string key = 1; bytes value = 2; }
  message Written { int64 revision = 1; } service Store { rpc Put(Pair) returns (Written); }`;

async function restoreLatestRun() {
  await button("History").click();
  await page.locator("#past-runs button").first().click();
}

test("a held key or a double click makes a write once", async () => {
  const revision = async () => Number((await downloadedRows())[0].response.revision);
  await choose("demo.Store/Put");
  await field("Request").fill('{"key": "once"}');
  await page.keyboard.down("Control");
  await page.keyboard.down("Enter");
  await ended();
  const first = await revision();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.keyboard.up("Control");
  await page.dispatchEvent("#batch-run", "click", { detail: 2 });
  await ended();
  await run();
  assert.equal(await revision(), first + 1);
});

test("a run from the history brings back how its bytes are typed", async () => {
  await pick("schema-file", { "store.proto": STORE });
  await says("#method-note", /Pair →/);
  await page.selectOption("#bytes", "text");
  await field("Request").fill('{"key": "bytes"}');
  await run();
  await page.selectOption("#bytes", "base64");
  await restoreLatestRun();
  await field("Field value").fill("hello");
  assert.equal(JSON.parse(await request()).value, "hello");
});

test("a run from the history whose method is gone says so", async () => {
  await choose("demo.Model/Classify");
  await run();
  await pick("schema-file", { "store.proto": STORE });
  await says("#method-note", /Pair →/);
  await restoreLatestRun();
  await says("#batch-problem", /called demo.Model\/Classify, which is not among the methods now/);
});

test("a password in an address is not copied", async () => {
  await choose("demo.Fleet/Status");
  await field("Addresses").fill(`${address}\nhttp://me:hunter2@${address}\nme:hunter2@${address}`);
  for (const name of ["Copy as command", "Copy as Python"]) assert.doesNotMatch(await copied(name), /hunter2/);
});

test("removing a file in one tab leaves it to another", async () => {
  await choose("demo.Model/Classify");
  await pick("rows-file", { "rows.csv": "id\na\nb\n" });
  await says("#rows-count", /2 rows/);
  const other = await page.context().newPage();
  await other.goto(url);
  await other.locator("#rows-count", { hasText: "2 rows" }).waitFor();
  await other.click("#forget-rows");
  await other.close();
  await open(url);
  await says("#rows-count", /2 rows/);
});

test("leaving the page during a run asks first", async () => {
  await choose("demo.Logs/Tail");
  await page.click("#batch-run");
  await page.locator("#table tbody tr").first().waitFor();
  const [dialog] = await Promise.all([page.waitForEvent("dialog"), page.close({ runBeforeUnload: true })]);
  assert.equal(dialog.type(), "beforeunload");
  await dialog.accept();
});
