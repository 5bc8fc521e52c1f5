// Every graph that was recorded from TensorFlow, with its default fetches: `allcall ui` relays its calls to grpcio.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { downloaded, openForEachTest, page, relayedConsole, screenshots } from "../support/console.js";
import { failedCalls, input, node, openFile, outputText, problem, runGraph } from "../support/graph-view.js";
import { deadAddress, firstLine, pythonWith, ROOT } from "../support/servers.js";

const FIXTURES = join(ROOT, "tests/fixtures/tensorflow");
const probe = async (name) =>
  `127.0.0.1:${await firstLine(pythonWith("grpcio"), [join(FIXTURES, "probe_server.py"), "--name", name])}`;
const [A, B, C] = await Promise.all([..."ABC"].map(probe));
const cast = { A, B, C, DEAD: (await deadAddress()).replace("http://", "") };
const url = await relayedConsole(Object.values(cast).join(","));
await openForEachTest();

/** Long integers become strings, which a tensor takes and a number would round. */
function recordedSteps(name) {
  const text = readFileSync(join(FIXTURES, "graphs", name, "case.json"), "utf8");
  const exact = text.replace(/"(?:[^"\\]|\\.)*"|-?[\d.eE+-]+/g, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${token}"` : token,
  );
  return JSON.parse(exact.replace(/"\$([A-Z]+)"/g, (_, role) => `"${cast[role]}"`)).steps;
}

/** Each input gets its value in the first recorded step that succeeded with it. */
async function openRecorded(name) {
  await openFile(`${name}.pb`, readFileSync(join(FIXTURES, "graphs", name, "graph.pb")));
  const steps = recordedSteps(name);
  const feeds = [...steps.filter(({ outcome }) => outcome.kind === "ok"), ...steps].map((step) => step.feeds);
  for (const label of await page.locator("#graph-inputs label").allTextContents()) {
    const tensor = feeds.find((given) => `${label}:0` in given)?.[`${label}:0`];
    if (tensor !== undefined) await input(label).fill(JSON.stringify(tensor));
  }
}

test("each recorded graph runs with its default fetches", async () => {
  await page.goto(`${url}#graph`);
  const names = readdirSync(join(FIXTURES, "graphs")).filter((name) => !name.startsWith("invalid_"));
  const failed = {};
  for (const name of names) {
    await openRecorded(name);
    if (!(await runGraph()).startsWith("Done")) failed[name] = await problem();
  }
  // That graph asks its server to fail, and failed with the same message in TensorFlow.
  assert.deepEqual([names.length, failed], [46, { rpc_failure_cancels_other_node: "stop" }]);
});

test("a call in a loop counts all its runs, and lists the calls that failed", async () => {
  await page.goto(`${url}#graph`);
  await openRecorded("while_rpc_frames");
  assert.match(await runGraph(), /^Done in .*, with 2 failed calls$/);
  assert.equal(await outputText("out_tries"), "3");
  assert.deepEqual(JSON.parse(await downloaded("Download out_reply")).base64, ["CgFC"]);
  const call = await page.locator("#drawing .call").getAttribute("data-name");
  assert.match(await node(call).getAttribute("aria-label"), /probe\.v1\.Probe\/\w+, .* 2 of 3 calls failed · 3 runs$/);
  assert.deepEqual(await failedCalls(call), Array(2).fill([cast.DEAD, "UNAVAILABLE"]));
  await screenshots("graphdef-loop");
});
