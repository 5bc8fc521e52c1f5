// The console, started by its one command. With SCREENSHOTS set to a folder, pictures are saved there.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "allcall/full";
import {
  button,
  downloaded,
  dropFiles,
  field,
  frame,
  keepAddresses,
  openForEachTest,
  page,
  run,
  staticConsole,
} from "../support/console.js";
import { etcdDescriptorSet } from "../support/etcd.js";
import { cells, counts, downloadedRows } from "../support/results.js";
import { behindTraefik, scriptedServer } from "../support/servers.js";
import { inWordsOf, ROW_CASES, shopServer } from "../support/shop.js";

await openForEachTest(await staticConsole());

async function drop(name, content) {
  await dropFiles("#results", { [name]: content });
  await page.locator("#rows-name", { hasText: name }).waitFor();
}

async function picture(name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

test("it finds methods by reflection, offers a template, and gives each address a row, in light and dark", async () => {
  await picture("empty");
  await field("Method").selectOption("demo.Shard/Search");
  assert.deepEqual(JSON.parse(await field("Request").inputValue()), { query: "", limit: 0 });
  await field("Request").fill('{\n  "query": "green tea",\n  "limit": 3\n}');
  await field("Repeat").fill("12");
  await field("Concurrency").fill("8");
  await run();
  assert.deepEqual(await counts(), ["OK 48", "UNAVAILABLE 12"]);
  assert.deepEqual((await cells("status")).slice(0, 5), ["OK", "OK", "OK", "OK", "UNAVAILABLE"]);
  const painted = await page.locator("#waterfall").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 1] > red + 80);
  });
  assert.ok(painted, "the waterfall has green bars");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await picture("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await page.locator("#table tbody tr").nth(3).click();
  await frame();
  await picture("dark");
  assert.notEqual(await background(), light);
  await button("Switch theme").click();
  assert.equal(await background(), light);

  await button("UNAVAILABLE").click();
  await frame();
  assert.deepEqual(await cells("status"), Array(12).fill("UNAVAILABLE"));
});

test("a spreadsheet's file becomes requests, and the server's text stays text in the page and the downloads", async () => {
  const markup = "<img src=x onerror=document.title='hacked'>";
  await keepAddresses(1);
  await field("Method").selectOption("demo.Store/Put");
  await drop(
    "keys.csv",
    Buffer.from(`\uFEFFMy keys\r\n\r\n Key ;VALUE\r\n007;${markup}\r\n;\r\nü;"a;b"\r\n`, "utf16le"),
  );
  await run();
  assert.deepEqual(await counts(), ["OK 2"]);

  await field("Method").selectOption("demo.Store/Get");
  await drop("keys.jsonl", '{"key":"007"}\n{"key":"ü"}\n\n{"kye":"x"}\n');
  await run();
  assert.ok((await cells("response.value"))[0].includes(markup));
  assert.equal(await page.locator("#results img").count(), 0);
  const rows = await downloadedRows();
  assert.deepEqual(
    rows.map((row) => row.response?.value ?? row.status),
    [markup, "a;b", "INVALID_ARGUMENT"],
  );
});

test("a table gives the same requests however it was saved or typed, or a message that names the cause", async () => {
  await keepAddresses(1);
  await field("Method").selectOption("demo.Model/Classify");
  const idsIn = async (name, content) => {
    await drop(name, content);
    await run();
    return (await downloadedRows()).map((row) => row.response?.id ?? row.message);
  };
  for (const [name, content] of Object.entries({
    "padded.csv": 'text, id\ngood, 007\nbad, "a, b"\n',
    "mixed.csv": 'text,id\r\ngood,007\nbad,"a, b"\r\n',
    "hinted.csv": "sep=|\rText|ID||\rgood|007||\rbad|a, b||\r",
    "titled.tsv": "[Draft] texts, by id\n\ntext\tid\ngood\t007\nbad\ta, b",
  }))
    assert.deepEqual(await idsIn(name, content), ["007", "a, b"], name);
  assert.match(
    (await idsIn("wide.csv", "text,id\nbad,a, b\n"))[0],
    /line 2: the row has 3 cells, but the header has 2/,
  );
  assert.match(
    (await idsIn("summed.csv", "text,id\na,1\nb,2\nTotal,3\n"))[2],
    /only totals the rows above.*; tick Send all rows/,
  );

  await drop("ansi.csv", Buffer.from("text,id\na,café\n", "latin1"));
  assert.match(await page.locator("#rows-problem", { hasText: "ansi.csv" }).textContent(), /under Encoding/);
  await field("Encoding").fill("windows-1252");
  await run();
  assert.equal((await downloadedRows())[0].response.id, "café");

  await drop("empty.jsonl", "\n");
  await page.getByRole("list", { name: "Notes" }).getByText("empty.jsonl has no rows").waitFor();
});

test("each case for rows gives the rows, notes and error that the command gives", async () => {
  const shop = await shopServer();
  const [[address], descriptorSet] = [await behindTraefik(shop.address), shop.read("all.binpb")];
  await field("Addresses").fill(address);
  await page.locator("#schema-file").setInputFiles({ name: "all.binpb", mimeType: "", buffer: descriptorSet });
  await field("Method").selectOption("shop.Shop/Echo");
  // The console also shows the fields that hold their default value.
  const client = await createClient({ descriptorSet, defaultValues: true });
  const withDefaults = async (request) =>
    typeof request === "string"
      ? request
      : (await client.call({ address, method: "shop.Shop/Echo", request })).response;

  for (const [at, one] of ROW_CASES.entries()) {
    await drop(`${at}/${one.file}`, one.text);
    // Each control's id is the name of its option.
    await page.locator("#cells").evaluate((cells, options) => {
      const controls = Object.fromEntries([...cells.querySelectorAll("input, select")].map((one) => [one.id, one]));
      for (const control of Object.values(controls))
        Object.assign(control, { value: "", checked: control.defaultChecked });
      for (const [id, value] of Object.entries(options))
        controls[id][typeof value === "boolean" ? "checked" : "value"] = value;
    }, one.options ?? {});
    await run(/^(Done|Failed)/);
    const isRefused = one.rows.length === 0;
    const rows =
      isRefused && (await page.locator("#batch-state").textContent()).match(/^Failed|of 0 calls/)
        ? []
        : await downloadedRows();
    const got = {
      rows: rows.map((row) => row.response ?? (row.sent || row.message)),
      notes: await page.locator("#run-notes li").allTextContents(),
      error: (await page.locator("#batch-problem").textContent()) || undefined,
    };
    const expected = { rows: await Promise.all(one.rows.map(withDefaults)), notes: one.notes ?? [], error: one.error };
    assert.deepEqual(inWordsOf(one, got), expected, one.name);
  }
});

test("a descriptor set stands in for reflection, and a server's message cannot become a formula", async () => {
  await field("Addresses").fill(await scriptedServer());
  await page
    .locator("#schema-file")
    .setInputFiles({ name: "etcd.binpb", mimeType: "", buffer: Buffer.from(etcdDescriptorSet) });
  await field("Method").selectOption("etcdserverpb.KV/Put");
  // Encoded, this is a script: the key's tag is a line feed, and its length, 35, starts a comment.
  const [key, value] = ["".padEnd(35), "\ntrailers grpc-status: 9 | grpc-message: =1+1"].map(btoa);
  await field("Request").fill(JSON.stringify({ key, value }));
  await run();
  assert.deepEqual(await cells("message"), ["=1+1"]);
  assert.match(await downloaded("Download CSV"), /FAILED_PRECONDITION,'=1\+1,/);
  await page.getByText("Rate, hedge").click();
  await field("Guard formulas in CSV").uncheck();
  await run();
  assert.match(await downloaded("Download CSV"), /FAILED_PRECONDITION,=1\+1,/);
});

test("what cannot be run gets a message that names the cause", async () => {
  await field("Method").selectOption("demo.Store/Get");
  await field("Request").fill('{"key":"a"}\n{"key":');
  await run(/^Failed/);
  assert.match(await page.getByRole("alert").textContent(), /^the request, line 2: /);
  await drop("other.csv", "name,age\nada,36\n");
  assert.match(
    await page.locator("#rows-problem", { hasText: "other.csv" }).textContent(),
    /other\.csv, line 1: unknown column `name`/,
  );
});
