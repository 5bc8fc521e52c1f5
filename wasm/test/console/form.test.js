// The console's form says what is so, lets a job be finished, and names causes.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import {
  button,
  dropFiles,
  ended,
  field,
  keepAddresses,
  openForEachTest,
  page,
  run,
  screenshots,
  staticConsole,
} from "../support/console.js";
import { choose, holdReflection, pick, says, setAddresses, text, unfoldMore } from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import { deadAddress } from "../support/servers.js";
import { shopServer } from "../support/shop.js";

await openForEachTest(await staticConsole());

const fleet = async () => (await field("Addresses").inputValue()).split("\n");
const shownRows = () => page.locator("#table tbody tr", { hasText: "OK" }).count();

/** An HTTP server that is no gRPC server, and answers with these headers. */
async function webServer(headers) {
  const server = createServer((_, response) => response.writeHead(200, headers).end()).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("an error outlasts the lookup of methods, and no rows of an earlier run stand beside Failed", async () => {
  await choose("demo.Model/Classify");
  await run();
  await field("Request").fill('{"id": ');
  await keepAddresses(2);
  await run(/^Failed/);
  await button("Refresh").click();
  await says("#method-note", /→/);
  assert.match(await text("#batch-problem"), /^the request, line 1: /);
  assert.equal(await shownRows(), 0);
});

test("Run never calls a method that a new list has put in place of the chosen one", async () => {
  const proto = 'syntax = "proto3"; package demo; message M {} service Gone { rpc Call(M) returns (M); }';
  await pick("schema-file", { "gone.proto": proto });
  await choose("demo.Gone/Call");
  const release = await holdReflection();
  await button("Remove gone.proto").click();
  await page.locator("#batch-run").click();
  release();
  await ended(/^Failed/);
  assert.match(await text("#batch-problem"), /^Method: the list has changed/);
});

test("a file that is refused takes the place of the earlier one, so Run sends neither", async () => {
  await choose("demo.Model/Classify");
  await pick("rows-file", { "good.csv": "id\n1\n" });
  await says("#rows-count", /^1 row$/);
  await page.locator("#rows-file").evaluate((input) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array((64 << 20) + 1)], "huge.csv"));
    input.files = transfer.files;
    input.dispatchEvent(new Event("change"));
  });
  await says("#rows-problem", /^huge\.csv is over 64 MiB/);
  await run(/^Failed/);
  assert.deepEqual([await text("#rows-name"), await text("#rows-count"), await shownRows()], ["huge.csv", "", 0]);
});

test("of dropped files none is ignored: two files of rows are refused, and a schema loads beside rows", async () => {
  await dropFiles("#results", { "a.csv": "id\n1\n", "b.csv": "id\n2\n" });
  await run(/^Failed/);
  assert.equal(await text("#rows-name"), "a.csv, b.csv");
  assert.match(await text("#batch-problem"), /one file of rows/);

  const proto =
    'syntax = "proto3"; package demo; message M { string id = 1; } service Model { rpc Classify(M) returns (M); }';
  await dropFiles("#results", { "a.csv": "id\n1\n", "m.proto": proto });
  await says("#method-note", /^M → M/);
  await run();
  assert.equal((await downloadedRows())[0].response.id, "1");
});

test("a control with a value that is not allowed is named and shown, also in the folded section", async () => {
  for (const [label, value] of [
    ["Quorum", "0"],
    ["Calls a second", "0"],
    ["Hedge, ms", "-1"],
    ["Concurrency", "1.5"],
  ]) {
    await page.locator("#batch > .fields > details").evaluate((details) => details.setAttribute("open", ""));
    await field(label).fill(value);
    await unfoldMore();
    await run(/^Failed/);
    assert.ok((await text("#batch-problem")).startsWith(`${label}: `), label);
    assert.ok(await field(label).evaluate((input) => input === document.activeElement), label);
    await field(label).fill("");
  }
  await run();
});

test("a header that the browser would drop is refused by name, and its value is not shown", async () => {
  await unfoldMore();
  for (const name of ["Cookie", "origin", "sec-token", "proxy-authorization", "user-agent"]) {
    await field("Headers").fill(`x-fine: 1\n${name}: hunter2`);
    await run(/^Failed/);
    assert.equal(
      await text("#batch-problem"),
      `Headers: a browser does not let a page send \`${name}\`; remove it, or use \`allcall ui\``,
    );
  }
});

test("a column that is no field can be passed over", async () => {
  await keepAddresses(1);
  await choose("demo.Model/Classify");
  await pick("rows-file", { "reviews.csv": "id,stars,text\n7,5,good\n" });
  await says("#rows-problem", /unknown column `stars`.*tick Ignore unknown columns/);
  await screenshots("form-unknown-column");
  await button("Pass over unknown columns").click();
  await says("#rows-count", /^1 row$/);
  await run(/^Done: 1 of 1/);
  assert.equal((await downloadedRows())[0].response.id, "7");
});

test("spreading over a fleet with a dead member loses no row, sends each once, and says who was left out", async () => {
  const dead = (await fleet()).at(-1);
  await choose("demo.Store/Put");
  await page.locator("#layout").selectOption("spread");
  await pick("rows-file", { "keys.csv": `key\n${Array.from({ length: 60 }, (_, at) => `k${at}`).join("\n")}` });
  await run();
  const rows = await downloadedRows();
  assert.deepEqual([...new Set(rows.map((row) => `${row.status} ${row.attempts}`))], ["OK 1"]);
  const revisions = rows.map((row) => Number(row.response.revision));
  assert.equal(Math.max(...revisions) - Math.min(...revisions), 59);
  assert.equal(await text("#spread-note"), `Left out of this run, for giving no answer to a health check: ${dead}`);
});

test("a repeated header, a stray quote and a quoted title are read as the command reads them", async () => {
  await keepAddresses(1);
  await choose("demo.Model/Classify");
  for (const [name, content, ids] of [
    ["joined.csv", "id,text\n1,a\nid,text\n2,b\n", ["1", "2"]],
    ["stray.csv", 'text,id\na,5" disk\nb,2\n', ['5" disk', "2"]],
    ["titled.csv", '"Reviews, by id"\n\nid,text\n1,a\n', ["1"]],
  ]) {
    await pick("rows-file", { [name]: content });
    await run();
    assert.deepEqual(
      (await downloadedRows()).flatMap((row) => row.response?.id ?? []),
      ids,
      name,
    );
  }
});

test("a closed port, plain gRPC, no CORS rule, a refused header and https on a plain port each get their advice", async () => {
  const [live] = await fleet();
  for (const address of [await deadAddress(), (await shopServer()).address]) {
    await setAddresses(address);
    await says(
      "#method-note",
      /the port is closed, or it speaks only plain gRPC\. Check that the server is up\. `allcall ui http/,
    );
  }
  const plain = await webServer({});
  await setAddresses(plain.replace("http:", "https:"));
  await says("#method-note", /does not speak TLS .*, or the browser does not trust its certificate/);
  await setAddresses(plain);
  await says(
    "#method-note",
    new RegExp(
      `has no CORS rule for this page; allow the origin ${new URL(page.url()).origin} and the headers content-type`,
    ),
  );
  await screenshots("form-unreachable");
  await setAddresses(`https://${live}`);
  await says("#method-note", new RegExp(`does not speak TLS; write it as http://${live} under Addresses`));

  await unfoldMore();
  await field("Headers").fill("x-tenant: 7");
  const allowed = "content-type, x-grpc-web, grpc-timeout";
  await setAddresses(await webServer({ "access-control-allow-origin": "*", "access-control-allow-headers": allowed }));
  await says("#method-note", /refuse a header under Headers; allow x-tenant/);
});

test("messages name the page's controls", async () => {
  await choose("demo.Model/Classify");
  await pick("rows-file", { "ansi.csv": Buffer.from("id\ncafé\n", "latin1") });
  await says("#rows-problem", /name its encoding under Encoding/);
  await field("UTC offset").fill("Paris");
  await field("UTC offset").blur();
  await says("#rows-problem", /^UTC offset: write it as \+01:00$/);
  await run(/^Failed/);
  assert.equal(await text("#batch-problem"), "UTC offset: write it as +01:00");
});

test("on a narrow screen nothing in the form is cut off, and Run is in view", async () => {
  await choose("demo.Shard/Search");
  await unfoldMore();
  await screenshots("form");
  for (const width of [390, 320]) {
    await page.setViewportSize({ width, height: 640 });
    await page.evaluate(() => scrollTo(0, 0));
    const cut = await page
      .locator(":is(#batch, .bar) :is(a, button, input, select, textarea, label)")
      .evaluateAll((controls) =>
        controls
          .filter(
            (one) =>
              one.getBoundingClientRect().right > innerWidth ||
              (one.matches("a, button") && one.scrollWidth > one.clientWidth + 1),
          )
          .map((one) => one.id || one.textContent),
      );
    assert.deepEqual(cut, []);
    const { y, height } = await page.locator("#batch-run").boundingBox();
    assert.ok(y + height <= 640);
  }
});
