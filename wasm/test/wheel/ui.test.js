// `allcall ui` as it comes from the wheel, against real servers that speak only plain gRPC.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { dropFiles, open, openForEachTest, page, run, screenshots } from "../support/console.js";
import { copied } from "../support/copying.js";
import { choose, says } from "../support/form.js";
import { downloadedRows, groupBy, jsonLines } from "../support/results.js";
import {
  deadAddress,
  etcdWithMutualTls,
  firstLine,
  ROOT,
  temporalServer,
  temporaryFolder,
} from "../support/servers.js";

const [home, venv] = [temporaryFolder(), temporaryFolder()];
const [wheel] = readdirSync(join(ROOT, "target/wheel"));
execFileSync("python3", ["-m", "venv", venv]);
execFileSync(join(venv, "bin/pip"), ["install", "--quiet", "--no-index", join(ROOT, "target/wheel", wheel)]);

/** No variable but these reaches the programs, and the only programs on their PATH are the wheel's. */
const env = { HOME: home, PATH: join(venv, "bin") };
const installed = (program, words) => execFileSync(program, words, { cwd: home, env, encoding: "utf8" });
const ui = (...words) => firstLine("allcall", ["ui", "--port=0", ...words], { cwd: home, env });

const etcd = await etcdWithMutualTls(home);
copyFileSync(join(ROOT, "tests/fixtures/etcd/etcd.proto"), join(home, "etcd.proto"));
const IDENTITY = ["--cacert=ca.pem", "--cert=client.pem", "--key=client.key"];
const etcdctl = (...words) =>
  execFileSync("etcdctl", [`--endpoints=https://${etcd}`, ...IDENTITY, ...words], { cwd: home, encoding: "utf8" });

await openForEachTest();

test("it loads a table into etcd over mutual TLS, reads it back, and copies a command and a program that do too", async () => {
  await open(await ui(etcd, "--proto=etcd.proto", ...IDENTITY));
  await choose("etcdserverpb.KV/Put");
  await page.selectOption("#bytes", "text");
  const table = Array.from({ length: 500 }, (_, number) => `user-${number},värde ${number}\n`);
  await dropFiles("#results", { "users.csv": `key,value\n${table.join("")}` });
  await says("#rows-count", /500 rows/);
  await run(/^Done: 500 of 500/);
  assert.equal(etcdctl("get", "user-499", "--print-value-only"), "värde 499\n");
  assert.equal(etcdctl("get", "user-", "--prefix", "--keys-only").match(/user-/g).length, 500);

  await page.click("#forget-rows");
  await choose("etcdserverpb.KV/Range");
  await page.fill("#request", '{"key": "user-7"}');
  await run(/^Done: 1 of 1/);
  assert.equal((await downloadedRows())[0].response.kvs[0].value, "värde 7");
  await screenshots("wheel-etcd");

  const [row] = jsonLines(installed("/bin/bash", ["-c", await copied("Copy as command")]));
  assert.equal(row.response.kvs[0].value, "värde 7");
  writeFileSync(join(home, "copied.py"), await copied("Copy as Python"));
  assert.match(installed("python", ["copied.py"]), /värde 7/);
});

test("it watches a key of etcd while another program writes it", async () => {
  await open(await ui(etcd, "--proto=etcd.proto", ...IDENTITY));
  await choose("etcdserverpb.Watch/Watch");
  await page.selectOption("#bytes", "text");
  await page.fill("#request", '{"createRequest": {"key": "watched"}}');
  await page.click("#batch-run");
  await page.locator("#table tbody tr").first().waitFor();
  etcdctl("put", "watched", "seen at once");
  await says("#table tbody", /seen at once/);
});

test("without a client certificate, the row names the flags that give one", async () => {
  await open(await ui(etcd, "--proto=etcd.proto", "--cacert=ca.pem"));
  await choose("etcdserverpb.Maintenance/Status");
  await run(/^Done: 0 of 1/);
  const [row] = await downloadedRows();
  assert.match(row.message, /--cert and --key/);
  assert.equal(row.sent, false);
});

test("it finds Temporal's methods by reflection, decodes its errors, and groups its answers", async () => {
  const [temporal, dead] = await Promise.all([temporalServer(), deadAddress()]);
  await open(await ui(`${temporal},${dead}`));
  assert.ok((await page.locator("#method option").count()) > 50);
  await choose("temporal.api.workflowservice.v1.WorkflowService/DescribeNamespace");
  await page.fill("#request", '{"namespace": "default"}\n{"namespace": "nope"}');
  await run(/^Done: 1 of 4/);
  const rows = await downloadedRows();
  const [found, missing] = rows.filter((row) => row.address === temporal);
  assert.equal(found.response.namespaceInfo.state, "NAMESPACE_STATE_REGISTERED");
  assert.deepEqual([missing.status, missing.details[0].namespace], ["NOT_FOUND", "nope"]);
  assert.deepEqual(
    rows.filter((row) => row.address === dead).map((row) => row.sent),
    [false, false],
  );
  await groupBy(".namespaceInfo.name");
  assert.equal(await page.locator("#groups button").count(), 3);
  await screenshots("wheel-temporal");
});
