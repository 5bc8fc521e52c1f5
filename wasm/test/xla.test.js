// A page runs computations on real XLA: Chromium, traefik's gRPC-Web middleware, the bridge.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launchChromium } from "./support/browser.js";
import {
  answering,
  COMMAND,
  deadAddress,
  eventually,
  firstLine,
  PACKAGE,
  pythonWith,
  ROOT,
  staticSite,
  temporaryFolder,
} from "./support/servers.js";

const python = pythonWith("jax");
process.env.PYTHONPATH = join(ROOT, "native/python");

const folder = temporaryFolder();
const starting = firstLine(python, ["-m", "allcall.xla", "--port", "0"]);
execFileSync(python, [join(ROOT, "tests/fixtures/xla/lower.py"), folder]);
const [bridge, site, browser] = await Promise.all([starting, staticSite(PACKAGE), launchChromium()]);
after(() => browser.close());

/** Starts traefik with the routes that the manual gives. */
async function proxyAsDocumented() {
  const [, routes] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/tensorflow/xla.md"), "utf8"));
  const [file, proxy] = [join(folder, "routes.yml"), await deadAddress()];
  writeFileSync(file, routes.replace("127.0.0.1:7710", bridge).replace("http://localhost:8000", site));
  await firstLine("traefik", [
    ...["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--log.level=INFO"],
    `--entryPoints.web.address=${new URL(proxy).host}`,
    `--providers.file.filename=${file}`,
  ]);
  await answering(`${proxy}/xla.XlaService/Unregister`);
  return proxy;
}

const address = await proxyAsDocumented();
const page = await browser.newPage();
await page.goto(site);
await page.evaluate(async () => {
  globalThis.client = await (await import("/dist/full.js")).createClient();
});

function run(to, name, values) {
  const inPage = ([address, bytes, values]) => {
    globalThis.controller = new AbortController();
    const computation = { address, computation: Uint8Array.from(bytes), arguments: values };
    return globalThis.client.run(computation, { signal: globalThis.controller.signal });
  };
  return page.evaluate(inPage, [to, [...readFileSync(join(folder, `${name}.hlo.pb`))], values]);
}

function usage() {
  const schema = ["--proto", join(ROOT, "core/tensorflow/proto/xla.proto"), "--default-values"];
  return JSON.parse(execFileSync(COMMAND, ["call", bridge, "xla.Bridge/GetUsage", ...schema])).response;
}

const recorded = (name) => JSON.parse(readFileSync(join(folder, `network.${name}.json`), "utf8"));

test("a network gives the numbers of JAX, beside a dead server", async () => {
  const [outcome, dead] = await run([address, await deadAddress()], "network", recorded("arguments"));
  assert.deepEqual(outcome.response, recorded("result"), outcome.message);
  assert.equal(dead.status, "UNAVAILABLE");
  assert.equal(usage().handles, "0");
});

test("an argument of the wrong shape names both shapes", async () => {
  await assert.rejects(run(address, "inverse", [[1, 2, 3, 4]]), /f32\[4\], but the computation takes f32\[2,2\]/);
});

test("a run that fails in XLA leaves no handles", async () => {
  const [outcome] = await run(address, "unknown_call", [[1, 2]]);
  assert.match(outcome.message, /nowhere/);
  assert.equal(usage().handles, "0");
});

test("a failed wave or a drain starts no further run", async () => {
  async function inPage([address, bytes]) {
    const computation = { address, computation: Uint8Array.from(bytes), arguments: [[1, 2]] };
    const both = [{ waves: [1] }, { drain: AbortSignal.abort() }].map((policy) =>
      globalThis.client.run(computation, policy),
    );
    return (await Promise.all(both)).map((outcomes) =>
      outcomes.map(({ status, sent }) => status === "CANCELLED" && !sent),
    );
  }
  const bytes = [...readFileSync(join(folder, "unknown_call.hlo.pb"))];
  assert.deepEqual(await page.evaluate(inPage, [[address, address], bytes]), [
    [false, true],
    [true, true],
  ]);
  assert.equal(usage().handles, "0");
});

test("a run that is aborted inside XLA leaves no handles", async () => {
  const running = run(address, "add_infeed", [[1, 2]]);
  await eventually(() => usage().running === "1");
  await page.evaluate(() => globalThis.controller.abort());
  assert.equal((await running)[0].status, "CANCELLED");
  assert.equal(usage().handles, "0");
});
