// What the page gains from `allcall ui`, and what other pages cannot do with it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { ended, field, open, openForEachTest, page, relayedConsole, run } from "../support/console.js";
import { copied } from "../support/copying.js";
import { choose, says, unfoldMore } from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import {
  COMMAND,
  deadAddress,
  demoFleet,
  eventually,
  PACKAGE,
  start,
  staticSite,
  temporaryFolder,
} from "../support/servers.js";

const fleet = await demoFleet();
await openForEachTest();

/** A port on loopback that accepts connections, counts them and says nothing. */
async function silentPort() {
  const port = { connections: 0 };
  const server = createServer((socket) => {
    port.connections++;
    socket.on("error", () => {}).unref();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(port, { address: `127.0.0.1:${server.address().port}` });
}

test("with no addresses it starts the demo fleet, and the page loads nothing that its policy forbids", async () => {
  const complaints = [];
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await open(await relayedConsole());
  await page.selectOption("#method", "demo.Fleet/Status");
  await run();
  const rows = await downloadedRows();
  assert.deepEqual(
    rows.map((row) => row.response?.name ?? row.status),
    ["ada", "bob", "cyd", "dee", "UNAVAILABLE"],
  );
  assert.deepEqual(complaints, []);
});

test("each address that cannot be reached gets its exact error, and is known to be unsent", async () => {
  const [dead, silent, bystander] = await Promise.all([deadAddress(), silentPort(), silentPort()]);
  const addresses = [fleet[0], dead, `https://${fleet[0]}`, silent.address];
  await open(await relayedConsole(addresses.join(","), "--timeout=5s"));
  await page.selectOption("#method", "grpc.health.v1.Health/Check");
  await field("Addresses").fill([...addresses, bystander.address].join("\n"));
  await run();
  const [good, ...bad] = await downloadedRows();
  assert.equal(good.status, "OK");
  const causes = [/Connection refused/, /--plaintext/, /timed out after 5000 ms while connecting/, /--allow 127/];
  for (const [at, cause] of causes.entries()) {
    assert.match(bad[at].message, cause);
    assert.equal(bad[at].sent, false, bad[at].message);
  }
  assert.equal(bystander.connections, 0);
});

test("spreading rows over a fleet with a dead member loses none, with no retries", async () => {
  await open(await relayedConsole([fleet[0], fleet[1], fleet[4]].join(",")));
  await page.selectOption("#method", "demo.Model/Classify");
  await page.selectOption("#layout", "spread");
  await page.fill("#request", '{"text": "good"}');
  await field("Repeat").fill("2000");
  await run();
  const rows = await downloadedRows();
  assert.equal(rows.filter((row) => row.status === "OK" && row.attempts === 1).length, 2000);
});

test("forty endless streams to one server are all open at once", async () => {
  await open(await relayedConsole(fleet[0]));
  await page.selectOption("#method", "demo.Logs/Tail");
  await field("Repeat").fill("40");
  await page.click("#batch-run");
  await page.locator("#table tbody tr").first().waitFor();
  await eventually(async () => new Set((await downloadedRows()).map((row) => row.index)).size === 40);
  await page.click("#batch-cancel");
  await ended(/^Cancelled/);
  const ends = (await downloadedRows()).filter((row) => row.status !== undefined);
  assert.deepEqual([...new Set(ends.map((row) => `${row.status} ${row.sent}`))], ["CANCELLED true"]);
  assert.equal(ends.length, 40);
});

test("a page of another origin cannot open the relay, read the session or frame the console, even with the token", async () => {
  const url = await relayedConsole(fleet[0]);
  const tryRelay = (url) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${url.replace("http", "ws")}relay`);
      socket.onopen = () => resolve("open");
      socket.onerror = () => resolve("refused");
    });
  await open(url);
  assert.equal(await page.evaluate(tryRelay, url), "open");

  await page.goto(await staticSite(temporaryFolder()));
  assert.equal(await page.evaluate(tryRelay, url), "refused");
  await assert.rejects(page.evaluate((url) => fetch(`${url}session.json`), url));
  await page.evaluate(
    (src) =>
      new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src, onload }))),
    url,
  );
  assert.equal(await page.frames()[1].locator("#batch-run").count(), 0);
});

test("when the command stops, the running calls end and say why", async () => {
  const words = ["ui", fleet[0], "--port=0", "--page", join(PACKAGE, "console/dist")];
  const command = start(COMMAND, words, ["ignore", "pipe", "ignore"]);
  const [url] = await once(createInterface(command.stdout), "line");
  await open(url);
  await page.selectOption("#method", "demo.Logs/Tail");
  await page.click("#batch-run");
  await page.locator("#table tbody tr").first().waitFor();
  command.kill("SIGKILL");
  await ended();
  const last = (await downloadedRows()).at(-1);
  assert.deepEqual([last.status, last.sent], ["UNAVAILABLE", true]);
  assert.match(last.message, /lost its link to `allcall ui`/);
});

test("a socket's path may hold spaces, and a password in an address is neither shown nor stored", async () => {
  const path = join(temporaryFolder(), "my app.sock");
  await open(await relayedConsole(`${fleet[0]},unix:${path}`));
  assert.equal(await page.textContent("#address-count"), "2 addresses");
  await field("Addresses").fill(`unix:${path}\nhttp://me:hunter2@${fleet[0]}`);
  await says("#not-allowed", /^Not allowed: http:\/\/\*\*\*@127[\d.:]+\. /);
  await page.reload();
  await says("#address-count", /2 addresses/);
  assert.equal(await field("Addresses").inputValue(), `unix:${path}\nhttp://***@${fleet[0]}`);
});

test("a header that is typed replaces the command line's in a copied command too", async () => {
  await open(await relayedConsole(fleet[0], "-H", "X-Team: a", "-H", "x-other: b", "--token-command", "echo t"));
  await choose("demo.Fleet/Status");
  await unfoldMore();
  await field("Headers").fill("x-team: c\nAuthorization: Bearer d");
  const variables = (await copied("Copy as command")).match(/(?<=\$\{)\w+/g);
  assert.deepEqual(variables, ["UI_HEADER", "HEADER_X_TEAM", "HEADER_AUTHORIZATION"]);
});
