// The console loses no work: what a reload brings back, typed text, schema files and the history.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  dropFiles,
  field,
  keepAddresses,
  open,
  openForEachTest,
  page,
  run,
  screenshots,
  staticConsole,
} from "../support/console.js";
import {
  choose,
  exactButton,
  holdReflection,
  pick,
  request,
  says,
  schemaFixtures,
  text,
  unfoldMore,
} from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import { eventually } from "../support/servers.js";

const url = await staticConsole();
await openForEachTest(url);

const MODEL = `syntax = "proto3"; package demo; import "words/v1/texts.proto";
  service Model { rpc Classify(words.v1.Text) returns (words.v1.Text); }`;
const TEXTS = 'syntax = "proto3"; package words.v1; message Text { string id = 1; }';
const methods = () => page.locator("#method option").evaluateAll((options) => options.map(({ value }) => value));
const schemaFiles = () => page.locator("#schema-files span").allTextContents();
const everythingStored = () => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

for (const [name, comeBack] of Object.entries({
  "a reload": () => page.reload(),
  Back: () => page.goto("about:blank").then(() => page.goBack()),
})) {
  test(`${name} brings back the form, its drafts, its files and the theme, but no header`, async () => {
    await keepAddresses(2);
    const addresses = await field("Addresses").inputValue();
    await choose("demo.Store/Get");
    await field("Request").fill('{"key": "unsent');
    await pick("schema-file", { "model.proto": MODEL, "texts.proto": TEXTS });
    await says("#method-note", /^Text → Text/);
    await choose("demo.Model/Classify");
    await pick("rows-file", { "ids.csv": "id,other\n007,x\n" });
    await field("Ignore unknown columns").check();
    await says("#rows-count", /^1 row$/);
    await unfoldMore();
    await field("Headers").fill("authorization: hunter2");
    await button("Switch theme").click();
    await field("Retries").fill("3");
    await comeBack();

    await says("#rows-count", /^1 row$/);
    assert.deepEqual(await schemaFiles(), ["model.proto", "texts.proto"]);
    const values = ["Addresses", "Method", "Retries", "Headers"].map((label) => field(label).inputValue());
    assert.deepEqual(await Promise.all(values), [addresses, "demo.Model/Classify", "3", ""]);
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
    await run();
    assert.deepEqual(
      (await downloadedRows()).map((row) => row.response.id),
      ["007", "007"],
    );
    assert.doesNotMatch(await everythingStored(), /hunter2/);

    for (const file of ["model.proto", "texts.proto"]) await button(`Remove ${file}`).click();
    await page.locator("#forget-rows").click();
    await choose("demo.Store/Get");
    assert.equal(await request(), '{"key": "unsent');
  });
}

test("a new fleet brings its own addresses, and the drafts stay", async () => {
  await choose("demo.Store/Get");
  await field("Request").fill('{"key": "mine"}');
  await keepAddresses(1);
  const [, second] = (await (await fetch(`${url}session.json`)).json()).addresses;
  await page.context().route("**/session.json", (route) => route.fulfill({ json: { addresses: [second] } }));
  await open(url);
  assert.deepEqual([await field("Addresses").inputValue(), await request()], [second, '{"key": "mine"}']);
});

test("storage that is corrupt, or of another version, gives a working page", async () => {
  const odd = { controls: { layout: "sideways", addresses: 7 }, drafts: { "": 1 }, method: [], schemaFiles: [null, 3] };
  for (const stored of [
    "{",
    "7",
    JSON.stringify({ version: 1, value: odd }),
    JSON.stringify({ version: 1, value: [null, odd] }),
    JSON.stringify({ version: 0, value: { controls: { retries: "9" } } }),
  ]) {
    await page.goto(`${url}session.json`);
    await page.evaluate((stored) => {
      for (const name of ["form", "history", "theme"])
        for (const area of [localStorage, sessionStorage]) area.setItem(`allcall.${name}`, stored);
    }, stored);
    await open(url);
    assert.equal(await field("Retries").inputValue(), "");
    await run(/^Done: 4 of 5/);
  }
});

for (const [name, spoil] of Object.entries({
  blocked: () => {
    const get = () => {
      throw new DOMException("denied", "SecurityError");
    };
    for (const store of ["localStorage", "sessionStorage", "indexedDB"]) Object.defineProperty(window, store, { get });
  },
  full: () => {
    Storage.prototype.setItem = IDBObjectStore.prototype.put = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  },
})) {
  test(`with storage that is ${name}, the page works and says that a reload will lose work`, async () => {
    await page.addInitScript(spoil);
    await open(url);
    await choose("demo.Model/Classify");
    await pick("rows-file", { "ids.csv": "id\n1\n" });
    await run(/^Done: 4 of 5/);
    assert.ok(await page.locator("#storage-note").isVisible());
    await button("History").click();
    assert.match(await text("#past-runs"), /ids\.csv/);
  });
}

test("a file that the browser has dropped is asked for, and nothing is sent in its place", async () => {
  await choose("demo.Model/Classify");
  await pick("rows-file", { "ids.csv": "id\n1\n" });
  await says("#rows-count", /^1 row$/);
  await page.goto(`${url}session.json`);
  await page.evaluate(() =>
    new Promise((onsuccess) => Object.assign(indexedDB.deleteDatabase("allcall"), { onsuccess })).then(() => {}),
  );
  await open(url);
  await run(/^Failed/);
  assert.equal(await text("#batch-problem"), "the browser did not keep ids.csv; load it again");
});

test("a request that is typed before the methods arrive stays, and goes to the method that is then chosen", async () => {
  await page.addInitScript(() => [localStorage, sessionStorage].map((area) => area.clear()));
  const release = await holdReflection();
  await page.goto(url);
  await says("#method-note", /^Looking/);
  await field("Request").fill('{"id": "early"}');
  release();
  await says("#method-note", /→/);
  assert.equal(await request(), '{"id": "early"}');
  await choose("demo.Model/Classify");
  await run();
  assert.equal((await downloadedRows())[0].response.id, "early");
  await choose("demo.Store/Get");
  assert.deepEqual(JSON.parse(await request()), { key: "" });
});

test("Template can be undone, by the button and by the keys", async () => {
  await choose("demo.Store/Get");
  await field("Request").fill('{"key": "typed"}');
  for (const undo of [() => button("Undo").click(), () => page.keyboard.press("Control+z")]) {
    await button("Template").click();
    assert.deepEqual(JSON.parse(await request()), { key: "" });
    await undo();
    assert.equal(await request(), '{"key": "typed"}');
  }
});

test(".proto files are named, find their imports, and can be removed", async () => {
  const { "money.proto": money, ...others } = schemaFixtures("shop.proto", "annotations.proto", "money.proto");
  await dropFiles("#results", others);
  await says("#schema-warnings", /imports not found: `money\.proto`/);
  await field("Method").selectOption("shop.Shop/Pay");
  await says("#method-note", /needs the type.*; load the imported files too, with Schema files…$/);
  await pick("schema-file", { "money.proto": money });
  await says("#method-note", /^Payment → Payment/);
  assert.deepEqual(await schemaFiles(), ["shop.proto", "annotations.proto", "money.proto"]);
  assert.equal(await text("#schema-warnings"), "");

  await pick("schema-file", { "money.proto": 'syntax = "proto3";\n\nmessage {' });
  await says("#schema-problem", /^money\.proto:3: .*The files below are as they were/);
  await pick("schema-file", { "notes.binpb": "not a set" });
  await says("#schema-problem", /^notes\.binpb: not a binary FileDescriptorSet/);
  await screenshots("form-schema-files");
  for (const name of await schemaFiles()) await button(`Remove ${name}`).click();
  await choose("demo.Store/Get");
  assert.deepEqual(await schemaFiles(), []);
});

test("of two .proto files with one name, each import finds the one whose package fits", async () => {
  const other = 'syntax = "proto3"; package marks.v1; message Mark { bool on = 1; }';
  const model = `syntax = "proto3"; package demo; import "marks/v1/texts.proto"; import "words/v1/texts.proto";
    message Both { words.v1.Text text = 1; marks.v1.Mark mark = 2; } service Model { rpc Classify(Both) returns (Both); }`;
  await pick("schema-file", { "texts.proto": TEXTS, "model.proto": Buffer.from(`\uFEFF${model}`, "utf16le") });
  await pick("schema-file", { "texts.proto": other });
  await page.getByRole("button", { name: "Unset mark" }).waitFor();
  assert.deepEqual(await methods(), ["demo.Model/Classify"]);
  assert.deepEqual(JSON.parse(await request()), { text: { id: "" }, mark: { on: false } });
  assert.equal(await text("#schema-warnings"), "");
});

test("the history keeps runs over a reload, without headers, puts one back into the form, and can be cleared", async () => {
  await choose("demo.Model/Classify");
  await unfoldMore();
  await field("Headers").fill("authorization: hunter2");
  await field("Request").fill('{"id": "first"}');
  await field("Retries").fill("1");
  await run();
  await field("Request").fill('{"id": "not run"}');
  await field("Retries").fill("");
  await keepAddresses(1);
  await choose("demo.Fleet/Status");
  await run(/^Done: 1 of 1/);
  await open(url);
  assert.doesNotMatch(await everythingStored(), /hunter2/);

  await button("History").click();
  await screenshots("form-history");
  const runs = page.locator("#past-runs button");
  assert.match(
    (await runs.allTextContents()).join("\n"),
    /^demo.Fleet\/Status.*1 of 1.*\ndemo.Model\/Classify.*4 of 5.*$/,
  );
  await runs.last().click();
  await run(/^Done: 4 of 5/);
  assert.deepEqual([(await downloadedRows())[0].response.id, await field("Retries").inputValue()], ["first", "1"]);
  await button("Undo").click();
  assert.equal(await request(), '{"id": "not run"}');

  await button("History").click();
  await exactButton("Clear").click();
  assert.equal(await runs.count(), 0);
  // The form is saved a moment after the Undo, and until then its draft has that word too.
  await eventually(async () => !/first/.test(await everythingStored()));
});

test("the history holds the latest 50 runs", async () => {
  const value = Array.from({ length: 50 }, (_, at) => ({ method: `old/${at}`, time: at, addressCount: 1 }));
  await page.evaluate((value) => localStorage.setItem("allcall.history", JSON.stringify({ version: 1, value })), value);
  await run();
  await button("History").click();
  const names = await page.locator("#past-runs b").allTextContents();
  assert.deepEqual([names.length, names[1], names.at(-1)], [50, "old/0", "old/48"]);
});
