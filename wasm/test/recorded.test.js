// TensorFlow's recorded graphs, on the package as it ships: Chromium, traefik's gRPC-Web middleware, grpcio.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launchChromium } from "./support/browser.js";
import { behindTraefik, deadAddress, firstLine, pythonWith, ROOT, staticSite } from "./support/servers.js";

const FIXTURES = "tests/fixtures/tensorflow";
const python = pythonWith("grpcio");
const probe = async (name) =>
  `http://127.0.0.1:${await firstLine(python, [join(ROOT, FIXTURES, "probe_server.py"), "--name", name])}`;
const [site, browser, ...probes] = await Promise.all([
  staticSite(ROOT),
  launchChromium(),
  ..."ABC".split("").map(probe),
]);
after(() => browser.close());
const [A, B, C] = await behindTraefik(...probes);
const cast = { A, B, C, DEAD: await deadAddress() };

const page = await browser.newPage();
await page.goto(site);
await page.evaluate(async () => {
  globalThis.client = await (await import("/wasm/dist/full.js")).createClient();
});

/** Long integers stay as their digits, which a number could round. */
function readCase(name) {
  const text = readFileSync(join(ROOT, FIXTURES, "graphs", name, "case.json"), "utf8");
  const exact = text.replace(/"(?:[^"\\]|\\.)*"|-?[\d.eE+-]+/g, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${token}"` : token,
  );
  return JSON.parse(exact.replace(/"\$([A-Z]+)"/g, (_, role) => `"${cast[role]}"`));
}

/** Runs in the page. Gives each step's outputs or error, or only the error that refused the graph. */
async function replay([url, devices, steps]) {
  const failure = ({ code, message }) => ({ code, message });
  const source = new Uint8Array(await (await fetch(url)).arrayBuffer());
  const results = [];
  try {
    const graph = globalThis.client.loadGraph(source, { devices });
    for (const { feeds, fetches, targets } of steps)
      results.push(await graph.run(feeds, { fetches, targets }).catch(failure));
  } catch (refusal) {
    results.push(failure(refusal));
  }
  return results;
}

function comparable({ dtype, shape, values, base64 }, digits) {
  if (base64 !== undefined) return { dtype, shape, base64 };
  if (!dtype.startsWith("float")) return { dtype, shape, values: values.map(String) };
  const numbers = values.map(
    (value) => ({ nan: Number.NaN, inf: Infinity, "-inf": -Infinity })[value] ?? Number(value),
  );
  const round =
    dtype === "float32" ? Math.fround : (value) => (digits && value ? Number(value.toPrecision(digits)) : value);
  // Adding 0 makes the two zeros one, as they are under `==`.
  return { dtype, shape, values: numbers.map((value) => round(value) + 0) };
}

const names = readdirSync(join(ROOT, FIXTURES, "graphs"));
let compared = 0;

for (const name of names) {
  test(`${name} gives what TensorFlow gave`, async () => {
    const { cpu_devices, ops, import_error, steps: recorded = [] } = readCase(name);
    const steps = import_error ? [] : recorded;
    const results = await page.evaluate(replay, [`/${FIXTURES}/graphs/${name}/graph.pb`, cpu_devices, steps]);
    // Mathematical libraries may differ in the last digit of these.
    const digits = ops.some((op) => ["Exp", "Log"].includes(op)) ? 13 : undefined;
    for (const [at, { fetches, outcome, note }] of (import_error ? [{ outcome: import_error }] : steps).entries()) {
      if (note?.startsWith("quirk")) continue;
      const { code, message, outputs } = results[at] ?? {};
      assert.equal(code, outcome.code, `step ${at}: ${message}`);
      assert.deepEqual(
        outputs && fetches.map((fetched) => comparable(outputs[fetched], digits)),
        outcome.outputs?.map((tensor) => comparable(tensor, digits)),
      );
      compared++;
    }
  });
}

test("no recording was left out", () => assert.deepEqual([names.length, compared], [61, 158]));
