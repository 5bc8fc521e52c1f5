// What the console says of a run, and whether it can be read.
import assert from "node:assert/strict";
import { test } from "node:test";
import { button, ended, frame, openForEachTest, page, run, screenshots, staticConsole } from "../support/console.js";
import { faultyProxy, never } from "../support/faulty-proxy.js";
import {
  cells,
  counts,
  downloadedFile,
  downloadedRows,
  fillBatch,
  fleet,
  jsonLines,
  settled,
  textOf,
} from "../support/results.js";
import { eventually } from "../support/servers.js";

await openForEachTest(await staticConsole());

const isCut = (cell) => cell.scrollWidth > cell.clientWidth;

test("a run that fails to start leaves no rows, counts, figures or downloads of the last one", async () => {
  const [address] = await fleet();
  const refusals = {
    "by the job": () => page.locator("#request").fill('{"key":'),
    "by the limit on calls": () => fillBatch({ method: "demo.Fleet/Status", requests: [{}, {}], repeat: 100_001 }),
    "by the form": () => page.locator("#addresses").fill(""),
  };
  for (const [how, refuse] of Object.entries(refusals)) {
    await fillBatch({ addresses: [address], method: "demo.Fleet/Status", repeat: 1 });
    await run();
    await page.locator("#table tbody tr").click();
    await page.locator("#detail").waitFor();
    await refuse();
    await run(/^Failed/);
    assert.deepEqual([await cells("status"), await counts(), await textOf("#figure-calls")], [[], [], "–"], how);
    assert.ok(await button("Download JSONL").isDisabled(), how);
    assert.ok(await page.locator("#detail").isHidden(), how);
  }
});

test("a download during a run, or of a cancelled one, is marked as partial until the job is whole", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  proxy.answer = (id) => (id === "b" ? never() : undefined);
  await fillBatch({ addresses: [proxy.address], method: "demo.Model/Classify", requests: [{ id: "a" }, { id: "b" }] });
  await page.locator("#batch-run").click();
  await button("OK 1").waitFor();
  const saved = async () => {
    const { name, text } = await downloadedFile("Download JSONL");
    return [name, await page.locator("#partial").isVisible(), jsonLines(text).map((row) => row.status)];
  };
  assert.deepEqual(await saved(), ["results-partial.jsonl", true, ["OK"]]);
  await screenshots("results-running");
  await page.locator("#batch-cancel").click();
  await ended(/^Cancelled/);
  assert.deepEqual(await saved(), ["results-partial.jsonl", true, ["OK", "CANCELLED"]]);
  assert.equal((await downloadedFile("Download CSV")).name, "results-partial.csv");

  proxy.answer = () => undefined;
  await button("Run failures again").click();
  await ended();
  assert.deepEqual(await saved(), ["results.jsonl", false, ["OK", "OK"]]);
});

test("cancelling 60,000 calls leaves the page free, and the rate and waterfall count only those sent", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  proxy.answer = () => (proxy.calls.length > 36 ? never() : undefined);
  await fillBatch({ addresses: [proxy.address], method: "demo.Fleet/Status", repeat: 60_000, concurrency: 4 });
  await page.locator("#batch-run").click();
  await button("OK 36").waitFor({ timeout: 100_000 });
  await eventually(() => proxy.calls.length === 40);

  // The page's thread has no engine to block it, and is only given the rows in view. bench/console.js times it.
  const loaded = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
  assert.deepEqual(
    loaded.filter((name) => name.endsWith(".wasm")),
    [],
  );
  await page.locator("#batch-cancel").click();
  await ended(/^Cancelled: 36 of 60,000 calls succeeded/);
  assert.ok((await page.locator("#table tbody tr").count()) < 60);

  assert.equal(await textOf("#waterfall-caption"), "Waterfall of 40 sent calls");
  assert.equal(await textOf("#failures-sent"), "May have run 4");
  const [time, unit] = (await textOf("#figure-time")).split(" ");
  const sent = (Number(await textOf("#figure-rate")) * Number(time)) / (unit === "s" ? 1 : 1000);
  assert.ok(sent > 37.5 && sent < 42.5, `the rate stands for ${sent} calls`);
  const number = (text) => Number(text.match(/[\d,]+/)[0].replaceAll(",", ""));
  assert.equal(number(await textOf("#failures-unsent")) + number(await textOf("#run-notes")), 59_960);
  await screenshots("results-cancelled");
});

test("every result holds its input and its line, on the page and in downloads", async () => {
  await fillBatch({ addresses: (await fleet()).slice(0, 1), method: "demo.Model/Classify" });
  const text = 'Reviews\n\nid,text\n007,"good\nand fast"\n\n008,bad,one too many\n009,slow\n';
  await page.locator("#rows-file").setInputFiles({ name: "reviews.csv", mimeType: "", buffer: Buffer.from(text) });
  await page.locator("#rows-count", { hasText: "3 rows" }).waitFor();
  await run();
  assert.deepEqual(await cells("line"), ["4", "7", "8"]);
  assert.deepEqual(await cells("input.id"), ["007", "008", "009"]);
  assert.deepEqual(await cells("response.label"), ["POSITIVE", "NEGATIVE"]);
  assert.match((await cells("message"))[0], /line 7: the row has 3 cells/);
  assert.deepEqual(
    (await downloadedRows()).map(({ line, input }) => [line, input.id, input.text]),
    [
      [4, "007", "good\nand fast"],
      [7, "008", "bad"],
      [8, "009", "slow"],
    ],
  );
  const csv = (await downloadedFile("Download CSV")).text;
  assert.match(csv, /,line,input\.id,input\.text\n/);
  assert.match(csv, /,8,009,slow\n$/);

  await page.locator("#table tbody tr").last().click();
  await page.getByText("Input, from line 8").waitFor();
  assert.deepEqual(JSON.parse(await page.locator("#detail-input").inputValue()), { id: "009", text: "slow" });
  await screenshots("results-table");
});

test("at 1280 px with a row open, the responses and the statuses can still be read", async () => {
  await screenshots("results-empty");
  await fillBatch({ method: "demo.Fleet/Status", repeat: 3 });
  await run();
  await page.locator("#table tbody tr").nth(3).click();
  await page.locator("#detail").waitFor();
  await settled();
  assert.equal(JSON.parse(await page.locator("#detail-text").inputValue()).version, "2.3.9");
  const table = await page.locator("#table").boundingBox();
  for (const column of ["status", "response.name", "response.version", "response.zone"]) {
    for (const cell of await page.locator(`#table td[data-column="${column}"]:not([hidden])`).all()) {
      const { x, width } = await cell.boundingBox();
      assert.ok(x + width <= table.x + table.width && !(await cell.evaluate(isCut)), await cell.textContent());
    }
  }
  const painted = await page.locator("#waterfall").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 1] > red + 80);
  });
  assert.ok(painted, "the waterfall has green bars");
  await screenshots("results-row-open");
});

test("on a phone, results come into view, counts stay apart and readable, and a swipe opens no row", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  proxy.answer = (id) => ({ code: Number(id), replies: id === "0" ? [Buffer.of()] : [] });
  const requests = [0, 4, 8, 9, 14, 16].map((code) => ({ id: String(code) }));
  await fillBatch({ addresses: [proxy.address], method: "demo.Model/Classify", requests, repeat: 5 });
  for (const width of [390, 320]) {
    await page.setViewportSize({ width, height: 700 });
    await run();
    const { y, height } = await page.locator("#counts").boundingBox();
    assert.ok(y >= 0 && y + height <= 700, "the counts are in view");
    const boxes = [];
    for (const part of await page.locator(".summary :is(button:visible, dd, #batch-state)").all()) {
      assert.ok(!(await part.evaluate(isCut)), await part.textContent());
      boxes.push(await part.boundingBox());
    }
    const overlap = (a, b) =>
      a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
    assert.ok(boxes.every((a) => a.x + a.width <= width && boxes.every((b) => a === b || !overlap(a, b))));
  }

  const pressed = button("RESOURCE_EXHAUSTED");
  await pressed.click();
  assert.deepEqual(await cells("status"), Array(5).fill("RESOURCE_EXHAUSTED"));
  const colours = await pressed.evaluate((one) => [getComputedStyle(one).color, getComputedStyle(one).backgroundColor]);
  assert.deepEqual(colours, ["rgb(255, 255, 255)", "rgb(141, 63, 192)"]);
  await pressed.click();
  await settled();

  await page.locator("#table").scrollIntoViewIfNeeded();
  const { y } = await page.locator("#table").boundingBox();
  const device = await page.context().newCDPSession(page);
  await device.send("Emulation.setTouchEmulationEnabled", { enabled: true });
  const touch = async (type, down) => {
    await device.send("Input.dispatchTouchEvent", { type, touchPoints: down ? [{ x: 150, y: y + down }] : [] });
    await frame();
  };
  await touch("touchStart", 250);
  for (const down of [200, 150, 100, 100]) await touch("touchMove", down);
  await touch("touchEnd");
  await eventually(() => page.locator("#table").evaluate((table) => table.scrollTop > 0));
  await settled();
  assert.ok(await page.locator("#detail").isHidden(), "the swipe opened no row");
  await page.locator("#table tbody tr").nth(14).click();
  await page.locator("#detail").waitFor();
});

test("by keyboard, 10,000 rows are all reachable, while the page holds only those in view", async () => {
  // Rows that are refused before sending fill the table in a moment.
  const requests = Array.from({ length: 100 }, (_, at) => ({ key: at === 0 ? "a" : at }));
  await fillBatch({ addresses: (await fleet()).slice(0, 1), method: "demo.Store/Get", requests, repeat: 100 });
  await page.locator("#request").press("Control+Enter");
  await ended();
  const grid = page.getByRole("grid");
  assert.equal(await grid.getAttribute("aria-rowcount"), "10001");
  for (let tabs = 0; !(await grid.evaluate((grid) => grid === document.activeElement)); tabs++) {
    assert.ok(tabs < 80, "Tab reaches the table");
    await page.keyboard.press("Tab");
  }
  for (const key of ["End", "ArrowUp", "ArrowUp", "ArrowDown"]) await page.keyboard.press(key);
  await page.locator('#table tr[aria-selected="true"][aria-rowindex="10000"]').waitFor();
  assert.equal(await textOf("#detail-title"), "Call 9998");
  assert.equal((await cells("index")).at(-1), "9999");
  assert.ok((await page.locator("#table tbody tr").count()) < 60);
  assert.deepEqual(
    (await downloadedRows()).map((row) => row.index),
    [...Array(10_000).keys()],
  );
});

test("a run of large replies stops when they fill the memory that the console allows", async () => {
  const proxy = await faultyProxy((await fleet())[0]);
  // An Entry whose value has 2 MiB.
  proxy.answer = () => ({
    replies: [Buffer.concat([Buffer.of(0x12, 0x80, 0x80, 0x80, 1), Buffer.alloc(2 << 20, "x")])],
  });
  await fillBatch({ addresses: [proxy.address], method: "demo.Store/Get", repeat: 500, concurrency: 2 });
  await run(/^Stopped at 256 MiB/);
  assert.ok(proxy.calls.length > 50 && proxy.calls.length < 140, `${proxy.calls.length} calls`);
  assert.match(await textOf("#run-notes"), /The results fill the 256 MiB that the console holds/);
  assert.ok((await page.locator("#partial").isVisible()) && (await button("Run failures again").isDisabled()));
  assert.equal((await cells("response.value"))[0], `${"x".repeat(300)}…`);
  await page.locator("#table tbody tr").first().click();
  await page.locator("#detail").waitFor();
  assert.match(
    await page.locator("#detail-text").inputValue(),
    /… and 2,0\d\d,\d{3} more characters, which a download has$/,
  );
});
