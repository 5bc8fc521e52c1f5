// "Copy as command" and "Copy as Python": the copied text is really run.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { button, field, keepAddresses, openForEachTest, page, screenshots, staticConsole } from "../support/console.js";
import { commandRows, copied, pythonCalls } from "../support/copying.js";
import { choose, pick, says, text, unfoldMore } from "../support/form.js";
import { temporaryFolder } from "../support/servers.js";

await openForEachTest(await staticConsole());

const HOSTILE = [
  'it\'s "so"',
  "$(touch made) `touch made` $HOME !! \\ \\n",
  "two\nlines\t\u007f\u009b 😀",
  "-x",
  "@made",
  "'; touch made #",
];

async function prepare() {
  await keepAddresses(2);
  await choose("demo.Model/Classify");
  return temporaryFolder();
}

test("the command sends hostile text as it is, as one request or as several", async () => {
  const folder = await prepare();
  await field("Request").fill(JSON.stringify({ id: HOSTILE.join("") }, null, "\t"));
  await field("Expect").fill('-1 < (.id | length) and .id != "\'$(touch made)"');
  await field("Timeout, ms").fill("20000");
  const one = await copied("Copy as command");
  assert.doesNotMatch(one, /[^\P{Cc}\n]/u);
  assert.deepEqual(
    commandRows(one, folder).map((row) => [row.status, row.response.id]),
    Array(2).fill(["OK", HOSTILE.join("")]),
  );

  await field("Request").fill(HOSTILE.map((id) => JSON.stringify({ id })).join("\n"));
  await field("Repeat").fill("2");
  await page.locator("#layout").selectOption("spread");
  const several = commandRows(await copied("Copy as command"), folder);
  assert.deepEqual(
    several.map((row) => row.response.id),
    [...HOSTILE, ...HOSTILE],
  );
  assert.ok(!existsSync(join(folder, "made")));
});

test("text that starts with @ or - is never taken for a file or a flag", async () => {
  const folder = await prepare();
  writeFileSync(join(folder, "other.json"), '{"id": "from the file"}');
  await field("Request").fill("@other.json");
  assert.deepEqual(commandRows(await copied("Copy as command"), folder), []);

  const [name, content] = ["-it's $(touch made).csv", "id;stars\n007;5\n"];
  const proto =
    'syntax = "proto3"; package demo; message M { string id = 1; } service Model { rpc Classify(M) returns (M); }';
  writeFileSync(join(folder, name), content);
  writeFileSync(join(folder, "@m.proto"), proto);
  await pick("rows-file", { [name]: content });
  await pick("schema-file", { "@m.proto": proto });
  await field("Ignore unknown columns").check();
  const rows = commandRows(await copied("Copy as command"), folder);
  assert.deepEqual(
    rows.map((row) => row.response),
    [{ id: "007" }, { id: "007" }],
  );
  assert.ok(!existsSync(join(folder, "made")));

  for (const address of ["@other.json", "--token-command=id"]) {
    await field("Addresses").fill(address);
    await button("Copy as command").click();
    await says("#batch-problem", new RegExp(`would take \`${address}\` for a flag or a file`));
  }
});

test("a header's value comes from the environment, and the command stops without it", async () => {
  const folder = await prepare();
  await unfoldMore();
  await field("Headers").fill("authorization: Bearer hunter2\nx-a: hunter2\nx-a: hunter2");
  const command = await copied("Copy as command");
  assert.doesNotMatch(command, /hunter2/);
  assert.match(await text("#copy-state"), /HEADER_AUTHORIZATION to the value of the header authorization/);
  await screenshots("form-copied");
  assert.deepEqual(commandRows(command, folder), []);
  const values = { HEADER_AUTHORIZATION: "Bearer $(a) 'b'", HEADER_X_A: "1", HEADER_X_A_2: "2" };
  assert.deepEqual(
    commandRows(command, folder, values).map((row) => row.status),
    ["OK", "OK"],
  );
  const echo = `allcall() { "$NODE" -p 'process.argv.map((word) => JSON.stringify(word)).join("\\n")' -- "$@"; }`;
  const words = commandRows(`${echo}\n${command}`, folder, { ...values, NODE: process.execPath });
  assert.deepEqual(
    words.filter((_, at) => words[at - 1] === "--header"),
    ["authorization: Bearer $(a) 'b'", "x-a: 1", "x-a: 2"],
  );
});

test("the Python gives the package the same requests and options, by keywords that it has", async () => {
  const folder = await prepare();
  const addresses = (await field("Addresses").inputValue()).split("\n");
  const odd = '{"a": [true, null, 1.5e3, 9007199254740993], "b": "\\/\\ud83d\\ude00\\u0000"}';
  await field("Request").fill([...HOSTILE.map((id) => JSON.stringify({ id })), odd].join("\n"));
  await field("Expect").fill('.id != "\'\\""');
  await unfoldMore();
  for (const [label, value] of Object.entries({
    Retries: "2",
    "Timeout, ms": "1500",
    Quorum: "1",
    Headers: "x-a: hunter2",
  }))
    await field(label).fill(value);
  const program = await copied("Copy as Python");
  assert.doesNotMatch(program, /hunter2/);
  const requests = [...HOSTILE.map((id) => ({ id })), { a: [true, null, 1500, "9007199254740993"], b: "/😀\0" }];
  assert.deepEqual(pythonCalls(program, folder, { HEADER_X_A: "1" }), [
    [
      "Client",
      [],
      {
        protocol: "grpc-web",
        header: ["x-a: 1"],
        timeout: "1500ms",
        retries: 2,
        quorum: 1,
        expect: ['.id != "\'\\""'],
      },
    ],
    ["scatter", [addresses, "demo.Model/Classify", requests], { cross: true }],
  ]);

  for (const [name, content] of Object.entries({
    "it's.jsonl": '{"id": "1"}\n\n{"id": "2"}\n',
    "all.json": '\uFEFF[{"id": "1"},\n{"id": "2"}]',
  })) {
    writeFileSync(join(folder, name), content);
    await pick("rows-file", { [name]: content });
    assert.deepEqual(pythonCalls(await copied("Copy as Python"), folder, { HEADER_X_A: "1" })[1][1][2], [
      { id: "1" },
      { id: "2" },
    ]);
  }
  await pick("rows-file", { "ids.csv": "id\n1\n" });
  const tables = pythonCalls(await copied("Copy as Python"), folder, { HEADER_X_A: "1" }).filter(
    ([name]) => name === "Map",
  );
  assert.deepEqual(
    tables.map(([, [address]]) => address),
    addresses,
  );
});

test("without a clipboard, the text is shown", async () => {
  const folder = await prepare();
  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await button("Copy as command").click();
  await page.getByRole("dialog", { name: "Text to copy" }).waitFor();
  await screenshots("form-no-clipboard");
  assert.equal(commandRows(await page.locator("#copy-text").inputValue(), folder).length, 2);
});
