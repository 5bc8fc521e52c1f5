// The form that is built from a request's schema, against grpcio, which gives each request back.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { button, field, openForEachTest, page, run, screenshots, staticConsole } from "../support/console.js";
import { choose, exactButton, pick, request, says, schemaFixtures, setAddresses, text } from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import { behindTraefik } from "../support/servers.js";
import { shopServer } from "../support/shop.js";

const [address] = await behindTraefik((await shopServer()).address);
await openForEachTest(await staticConsole());

beforeEach(async () => {
  await pick("schema-file", schemaFixtures("shop.proto", "annotations.proto", "money.proto"));
  await setAddresses(address);
  await choose("shop.Shop/Echo");
  await box("count").waitFor();
});

const box = (path) => field(`Field ${path}`);
const unfold = (path) => page.locator(`details[data-path="${path}"] > summary`).click();

test("each kind of field can be filled in, and the server gets what the form shows", async () => {
  assert.equal(await text("#method-comment"), "Returns its request.");
  await field("Request").fill("");
  const typed = {
    example_field: 'a "b"\nc',
    count: "-7",
    huge: "18446744073709551615",
    ratio: "NaN",
    blob: "clé/1",
    renamed: "n",
    time: "2030-01-31T12:00:00Z",
    span: "1.500s",
    extra: '{"a": [1]}',
    boxed: "9007199254740993",
  };
  for (const [path, value] of Object.entries(typed)) await box(path).fill(value);
  await box("colour").selectOption("DARK_GREEN");
  await box("paid").selectOption("true");
  for (const path of ["item", "item.part", "item.part.part"]) await unfold(path);
  await box("item.part.part.name").fill("deep");
  await unfold("tags");
  for (const [at, tag] of ["x", "y", "z"].entries()) {
    await button("Add to tags").click();
    await box(`tags[${at}]`).fill(tag);
  }
  await button("Remove tags[1]").click();
  await unfold("by_id");
  await button("Add to by_id").click();
  await field("Key of by_id[0]").fill("9223372036854775807");
  await box("by_id[0].name").fill("last");
  await field("Choice contact").selectOption("phone");
  await box("phone").fill("5");

  const expected = {
    exampleField: 'a "b"\nc',
    count: -7,
    huge: "18446744073709551615",
    ratio: "NaN",
    blob: "Y2zDqS8x",
    NAME: "n",
    time: "2030-01-31T12:00:00Z",
    span: "1.500s",
    extra: { a: [1] },
    boxed: "9007199254740993",
    colour: "DARK_GREEN",
    paid: true,
    item: { part: { part: { name: "deep" } } },
    tags: ["x", "z"],
    byId: { "9223372036854775807": { name: "last" } },
    phone: "5",
  };
  assert.deepEqual(JSON.parse(await request()), expected);
  await run();
  const [{ response }] = await downloadedRows();
  const { item, byId, ...flat } = expected;
  for (const [name, value] of Object.entries(flat)) assert.deepEqual(response[name], value, name);
  assert.deepEqual([response.item.part.part.name, response.byId["9223372036854775807"].name], ["deep", "last"]);
  await box("item.part.part.name").scrollIntoViewIfNeeded();
  await screenshots("form-schema");
  await button("Widen").click();
  await screenshots("form-wide");
});

test("typed JSON shows in the form, and an edit there changes nothing else", async () => {
  const members = [
    '"big_delta": 9007199254740993',
    '"price": 1.10e+2',
    '"colour": 7',
    '"NAME": "\\u00e9"',
    '"stranger": [1, {}]',
    '"maybe": null',
    '"item": "odd"',
  ];
  await field("Request").fill(`[{${members.join(", ")}, "example_field": "old"}]`);
  const shown = ["big_delta", "price", "colour", "renamed", "maybe", "item", "example_field"].map((path) =>
    box(path).inputValue(),
  );
  assert.deepEqual(await Promise.all(shown), ["9007199254740993", "1.10e+2", "7", "é", "", '"odd"', "old"]);
  assert.match(await text("#schema-rows"), /Not in shop\.Order: stranger/);
  await box("example_field").fill("new");
  assert.equal(await request(), `[{${members.join(", ")}, "example_field": "new"}]`);
  await exactButton("Unset example_field").click();
  assert.equal(await request(), `[{${members.join(", ")}}]`);
});

test("of several messages the form edits one, and it is off while the text is not JSON", async () => {
  await field("Request").fill('{ "count":1 }\n\n{"count":2}\n{ "count":3 }');
  await field("Message").fill("2");
  await box("count").fill("20");
  await button("Add a message").click();
  await box("count").fill("40");
  assert.equal(await request(), '{ "count":1 }\n\n{"count": 20}\n{ "count":3 }\n{"count": 40}');

  for (const broken of ['{"count": 1}\n{"count": 2,}', `\n${"[".repeat(20_000)}`]) {
    await field("Request").fill(broken);
    assert.match(await text("#schema-note"), /^The form is off while line 2 is /);
    assert.ok(await box("count").isDisabled());
    assert.equal(await request(), broken);
  }
  await field("Request").fill('{"count": 5}');
  assert.equal(await box("count").inputValue(), "5");
});

test("a oneof keeps one field, and gives back what the other held", async () => {
  await field("Request").fill('{"email": "a@example.com"}');
  await field("Choice contact").selectOption("pigeon");
  assert.deepEqual(JSON.parse(await request()), { pigeon: {} });
  await field("Choice contact").selectOption("email");
  assert.deepEqual(JSON.parse(await request()), { email: "a@example.com" });
});

test("bytes are said to be base64, can be typed as text, and are not spoiled if they are no text", async () => {
  assert.match(await text("#bytes-note"), /bytes fields are base64/);
  await field("Request").fill('{"blob": "/wA=", "boxedBlob": "a2V5"}');
  assert.deepEqual([await box("blob").inputValue(), await box("boxed_blob").inputValue()], ["/wA=", "key"]);
  await field("Type blob as").selectOption("text");
  assert.deepEqual([await field("Type blob as").inputValue(), JSON.parse(await request()).blob], ["base64", "/wA="]);

  await page.locator("#bytes").selectOption("text");
  await field("Request").fill('{"blob": "a key"}');
  await run();
  assert.equal((await downloadedRows())[0].response.blob, "a key");
});

test("a field whose JSON is half typed stops the run, and a long list is shown in parts", async () => {
  await field("Request").fill(JSON.stringify({ numbers: Array.from({ length: 5000 }, (_, at) => at) }));
  await unfold("numbers");
  await button("Add to numbers").click();
  await box("numbers[5000]").fill("-1");
  assert.deepEqual(JSON.parse(await request()).numbers.slice(-2), [4999, -1]);
  assert.ok((await page.locator("#schema-rows input").count()) < 60);

  await box("extra").fill('{"a":');
  await field("Find a field").fill("colour");
  assert.ok(await box("count").isHidden());
  await run(/^Failed/);
  await says("#batch-problem", /^Field extra: this is not valid JSON$/);
  assert.ok(await box("extra").isVisible());
});
