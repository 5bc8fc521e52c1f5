// Columns, groups, expectations and downloads, held against what the command gives for the same calls.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { button, ended, openForEachTest, page, run, screenshots, staticConsole } from "../support/console.js";
import { faultyProxy, never } from "../support/faulty-proxy.js";
import {
  cells,
  counts,
  downloadedFile,
  downloadedRows,
  fillBatch,
  fleet,
  groupBy,
  jsonLines,
  settled,
  sortBy,
  textOf,
} from "../support/results.js";
import { COMMAND, temporaryFolder } from "../support/servers.js";

await openForEachTest(await staticConsole());

const STATUS = "demo.Fleet/Status";
const command = (addresses, ...words) =>
  spawnSync(COMMAND, ["call", addresses.join(), ...words, "--default-values"], { encoding: "utf8" });
const liveMembers = async () => (await fleet()).slice(0, 4);
const groupParts = (part) => page.locator(`#groups .${part}`).allTextContents();

test("columns can be chosen, and sort numbers as numbers and 64-bit integers exactly", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  const varint = (value) => (value < 128n ? [Number(value)] : [Number(value & 127n) | 128, ...varint(value >> 7n)]);
  proxy.answer = (key) =>
    key === "none" ? { code: 5 } : { replies: [Buffer.of(8, ...varint(BigInt.asUintN(64, BigInt(key))))] };
  const sorted = ["-9223372036854775808", "-5", "9", "10", "9007199254740992", "9007199254740993"];
  const keys = [sorted[5], "10", "none", "-5", sorted[4], "9", sorted[0]];
  const requests = keys.map((key, at) => ({ key, value: `node${12 - at}` }));
  await fillBatch({ addresses: [proxy.address], method: "demo.Store/Put", requests });
  await run();
  const headers = () => page.locator("#table th").allTextContents();
  assert.deepEqual(await headers(), [
    "#",
    "Line",
    "Status",
    "Sent",
    "Address",
    "input.key",
    "input.value",
    ".revision",
    "Took",
  ]);

  await sortBy("response.revision");
  assert.deepEqual([await cells("response.revision"), await cells("input.key")], [sorted, [...sorted, "none"]]);
  await sortBy("response.revision");
  assert.deepEqual(await cells("input.key"), [...sorted.toReversed(), "none"]);
  await sortBy("input.value");
  assert.deepEqual(
    await cells("input.value"),
    [6, 7, 8, 9, 10, 11, 12].map((number) => `node${number}`),
  );

  await page.locator("#column-menu summary").click();
  await page.locator("#column-menu").getByLabel("Address").uncheck();
  await page.locator("#column-menu").getByLabel("Whole response").check();
  await screenshots("results-columns");
  await page.keyboard.press("Escape");
  await run();
  assert.deepEqual([await cells("address"), (await cells("response"))[0]], [[], `{"revision":"${sorted[5]}"}`]);
});

test("grouping after a run makes no call, marks the odd group, and a group filters the table", async () => {
  const members = await fleet();
  const proxy = await faultyProxy(members[0]);
  await fillBatch({ addresses: [proxy.address, ...members.slice(1)], method: STATUS });
  await run();
  await groupBy(".version");
  assert.deepEqual(await groupParts("group-size"), ["3", "1", "1"]);
  assert.deepEqual(await groupParts("group-status"), ["OK", "OK", "UNAVAILABLE"]);
  assert.deepEqual(await groupParts("tag"), ["", "odd", "odd"]);
  await screenshots("results-groups");
  await button('"2.3.9"').click();
  assert.deepEqual([await cells("address"), await cells("response.name")], [[members[3]], ["dee"]]);
  await groupBy(".zone");
  assert.equal((await cells("address")).length, 5);
  assert.equal(proxy.calls.length, 1);
});

test("groups, and the errors of their expression, are those of --group-by", async () => {
  const addresses = await liveMembers();
  await fillBatch({ addresses, method: STATUS });
  await run();
  const expressions = [".version", '{zone, old: (.version < "2.4")}', 'select(.zone == "east") | .zone', ".keys"];
  for (const code of [...expressions, 'if .name == "bob" then error("no") else 1 end']) {
    await groupBy(code);
    const expected = command(addresses, STATUS, "--group-by", code).stdout;
    const sorted = (text) => jsonLines(text).map((group) => ({ ...group, addresses: group.addresses.sort() }));
    assert.deepEqual(sorted((await downloadedFile("Groups as JSONL")).text), sorted(expected), code);
  }
  await groupBy(".name");
  const csv = command(addresses, STATUS, "--group-by", ".name", "--format", "csv").stdout;
  assert.equal((await downloadedFile("Groups as CSV")).text, `\uFEFF${csv}`);
  for (const code of [".verison", ".version |"]) {
    await groupBy(code);
    const problem = await textOf("#group-problem");
    assert.ok(problem.length > 10 && command(addresses, STATUS, "--group-by", code).stderr.includes(problem), problem);
    assert.ok(await page.locator("#groups").isHidden());
  }
});

test("groups grow during a run", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  proxy.answer = (id) => ({ late: released, never: never() })[id];
  const requests = [
    ["a", "good"],
    ["b", "good"],
    ["late", "bad"],
    ["never", ""],
  ].map(([id, text]) => ({ id, text }));
  await fillBatch({ addresses: [proxy.address], method: "demo.Model/Classify", requests });
  await page.locator("#batch-run").click();
  await button("OK 2").waitFor();
  await groupBy(".label");
  assert.deepEqual(await groupParts("group-value"), ['"POSITIVE"']);
  release();
  await button("NEGATIVE").click();
  assert.deepEqual(await cells("input.id"), ["late"]);
  await page.locator("#batch-cancel").click();
  await ended(/^Cancelled/);
  assert.deepEqual([await groupParts("group-size"), await cells("input.id")], [["2", "1", "1"], ["late"]]);
});

test("an expectation means what --expect does, and a reply that fails it keeps its response", async () => {
  const addresses = await liveMembers();
  const brief = ({ status, message, response }) => [status, message, response.name];
  for (const expect of [".version", "empty", '.name == "ada" or error("no")', '.version == "2.4.1"']) {
    await fillBatch({ addresses, method: STATUS, expect });
    await run();
    const expected = jsonLines(command(addresses, STATUS, "--expect", expect).stdout).map(brief);
    assert.deepEqual((await downloadedRows()).map(brief), expected, expect);
  }
  assert.deepEqual(await counts(), ["OK 3", "FAILED_PRECONDITION 1"]);
  assert.deepEqual(await cells("response.version"), ["2.4.1", "2.4.1", "2.4.1", "2.3.9"]);
  await page.locator("#table tbody tr").last().click();
  await page.locator("#detail-message", { hasText: "not as expected" }).waitFor();
  await settled();
  await screenshots("results-expectation");

  for (const expect of ['.verison == "1"', ".version =="]) {
    await page.locator("#expect").fill(expect);
    await run(/^Failed/);
    const problem = (await textOf("#batch-problem")).replace("the expectation: ", "");
    assert.ok(problem.length > 10 && command(addresses, STATUS, "--expect", expect).stderr.includes(problem), problem);
  }
});

test("downloads are what the command writes with --copy-input, with each row's line and the formula guard", async () => {
  const addresses = (await fleet()).slice(0, 2);
  const file = join(temporaryFolder(), "texts.csv");
  writeFileSync(file, 'id,text\n=1+1,good\n-5,"bad, ""very"""\n@x,\n');
  await fillBatch({ addresses, method: "demo.Model/Classify" });
  await page.locator("#rows-file").setInputFiles(file);
  await page.locator("#rows-count", { hasText: "3 rows" }).waitFor();
  await run();
  const written = (format) =>
    command(addresses, "demo.Model/Classify", "--requests", file, "--cross", "--copy-input", "--format", format).stdout;

  const jsonl = (await downloadedFile("Download JSONL")).text;
  const timeless = (text) => text.replaceAll(/"elapsed_ms":[\d.]+/g, "");
  assert.equal(timeless(jsonl).replaceAll(/"line":\d+,/g, ""), timeless(written("jsonl")));
  const csv = (await downloadedFile("Download CSV")).text;
  assert.equal(
    csv.replace(",line,", ",").replaceAll(/,\d+\.\d{3},,\d,/g, ",,,"),
    `\uFEFF${written("csv").replaceAll(/,\d+\.\d{3},,/g, ",,,")}`,
  );
  assert.match(csv, /,'=1\+1,POSITIVE,.*,2,'=1\+1,good\n/);
});

test("groups whose values would fill the memory are refused, and the rows stay", async () => {
  await fillBatch({ addresses: await liveMembers(), method: STATUS });
  await run();
  await groupBy(".name * 4000000");
  assert.match(await textOf("#group-problem"), /^the groups' values take over 32 MiB/);
  await groupBy(".zone");
  assert.deepEqual(
    [await groupParts("group-size"), await groupParts("tag")],
    [
      ["2", "2"],
      ["", ""],
    ],
  );
});
