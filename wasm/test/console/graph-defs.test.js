// The Graph view with GraphDefs, against the demo fleet.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import {
  button,
  downloaded,
  field,
  frame,
  openForEachTest,
  page,
  screenshots,
  staticConsole,
} from "../support/console.js";
import {
  editor,
  failedCalls,
  input,
  node,
  openFile,
  openGraphView,
  output,
  outputText,
  pickFile,
  problem,
  runEnded,
  runGraph,
  silentServer,
  watchWorkers,
} from "../support/graph-view.js";
import { ROOT } from "../support/servers.js";
import { constantText, largeGraph, nodeText, placeholder } from "../support/text-graphs.js";

await openForEachTest(await staticConsole());
const silent = await silentServer();
let fleet;
beforeEach(async () => {
  fleet = (await field("Addresses").inputValue()).split("\n");
  await openGraphView();
});

const recorded = (name) => readFileSync(join(ROOT, "tests/fixtures/tensorflow/graphs", name, "graph.pb"));
const passing = (name, T) => placeholder(name, T) + nodeText(`${name}_out`, "Identity", [name], { T });
const calling = (op) =>
  placeholder("to", "DT_STRING") +
  constantText("method", "/demo.Fleet/Status") +
  constantText("request", "") +
  nodeText("Rpc_24", op, ["to", "method", "request"], { protocol: 's: "grpc"' });
const drawn = () => page.locator("#drawing .node").evaluateAll((nodes) => nodes.map((one) => one.dataset.name));
const stateOf = (name) => node(name).getAttribute("data-state");

test("a TryRpc whose calls all fail says so, with each address and status, under its method", async () => {
  await openFile("try.pbtxt", calling("TryRpc"));
  assert.equal(await editor().isVisible(), false);
  assert.equal(await node("Rpc_24").locator(".label").textContent(), "demo.Fleet/Status");
  await input("to").fill(JSON.stringify([fleet.at(-1), fleet.at(-1)]));
  assert.match(await runGraph(), /^Done in .*, with 2 failed calls$/);
  assert.equal(await node("Rpc_24").locator(".told").textContent(), "2 of 2 calls failed");
  assert.deepEqual(await failedCalls("Rpc_24"), Array(2).fill([fleet.at(-1), "UNAVAILABLE"]));
  assert.equal(await outputText("Rpc_24:1"), "[14, 14]");
  await screenshots("graphdef-failed-calls");
});

test("a cancelled step marks the call that was waiting", async () => {
  await openFile("call.pbtxt", calling("Rpc"));
  await input("to").fill(silent.address);
  await Promise.all([silent.called(), page.locator("#step-run").click()]);
  await page.locator("#step-cancel").click();
  assert.equal(await runEnded(), "Cancelled");
  assert.equal(await stateOf("Rpc_24"), "cancelled");
});

test("a failed step marks its node, and keeps no time from the step before", async () => {
  await openFile("control_assert.pb", recorded("control_assert"));
  await input("x").fill("7");
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("out_y"), "14");
  assert.equal(await node("out_y").locator(".time").count(), 1);
  await input("x").fill("0");
  assert.equal(await runGraph(), "Failed");
  assert.match(await problem(), /x must be positive/);
  assert.deepEqual([await stateOf("check"), await stateOf("out_y")], ["failed", "skipped"]);
  assert.equal(await page.locator("#graph-outputs section").or(node("out_y").locator(".time")).count(), 0);
  await screenshots("graphdef-failed");
});

test("a variable is initialized once, and the fetches and targets can be chosen", async () => {
  await openFile("variable_counter.pb", recorded("variable_counter"));
  const count = async () => [await runGraph(), await outputText("out_value")][1];
  await input("by").fill("2");
  assert.deepEqual([await count(), await count()], ["2", "4"]);
  await page.locator("#graph-choices summary").click();
  await page.getByRole("checkbox", { name: "out_value" }).uncheck();
  await page.getByRole("checkbox", { name: "init" }).check();
  assert.match(await runGraph(), /^Done/);
  await screenshots("graphdef-choices");
  await page.getByRole("checkbox", { name: "init" }).uncheck();
  await field("Other fetches and targets").fill("out_value");
  assert.equal(await count(), "2");
});

test("outputs keep their shape and their digits, and all their values can be seen and saved", async () => {
  await openFile("types.pbtxt", passing("f", "DT_FLOAT") + passing("i", "DT_INT64") + passing("s", "DT_STRING"));
  const strings = Array.from({ length: 700 }, (_, at) => `line\n${at}`).with(0, "x".repeat(400));
  await input("f").fill('[[12345678, 0.1, -0.0], [1e-10, "nan", 123456792]]');
  await input("i").fill("[9223372036854775807, -9007199254740993]");
  await input("s").fill(JSON.stringify(strings));
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("f_out"), "[\n  [12345678, 0.1, -0],\n  [1e-10, NaN, 123456792]\n]");
  assert.match(await output("f_out").textContent(), /float32 \[2, 3\]/);
  assert.equal(await outputText("i_out"), "[9223372036854775807, -9007199254740993]");
  assert.equal(
    await downloaded("Download i_out"),
    '{"dtype":"int64","shape":[2],"values":[9223372036854775807,-9007199254740993]}\n',
  );
  const first = await outputText("s_out");
  await screenshots("graphdef-outputs");
  await output("s_out").getByRole("button", { name: "Next" }).click();
  await output("s_out").locator("pre", { hasText: "699" }).waitFor();
  assert.deepEqual(JSON.parse(first + (await outputText("s_out"))), strings);
  assert.deepEqual(JSON.parse(await downloaded("Download s_out")).base64.map(atob), strings);
});

test("a string that only starts as JSON does is fed as it is", async () => {
  await openFile("text.pbtxt", passing("s", "DT_STRING"));
  for (const text of ['"green tea" rust', "[draft] rust", "[::1]:80"]) {
    await input("s").fill(text);
    assert.match(await runGraph(), /^Done/);
    assert.equal(JSON.parse(await outputText("s_out")), text);
  }
});

test("a graph that cannot run is refused, and the one that is open still runs under its own name", async () => {
  await openFile("text.pbtxt", passing("s", "DT_STRING"));
  await pickFile("odd.pb", recorded("invalid_unknown_op"));
  await page.locator("#open-problem", { hasText: /odd\.pb.*text\.pbtxt is still open/ }).waitFor();
  assert.equal(await page.locator("#graph-title").textContent(), "text.pbtxt");
  await input("s").fill("still here");
  await page.reload();
  assert.equal(await input("s").inputValue(), "still here");
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("s_out"), '"still here"');
  assert.equal(await downloaded("Save"), passing("s", "DT_STRING"));
});

test("every op that computes is drawn, and one that only reshapes is once it is at fault", async () => {
  const T = "DT_INT32";
  const graph = [
    placeholder("x", T),
    placeholder("shape", T),
    nodeText("reshaped", "Reshape", ["x", "shape"], { T }),
    nodeText("least", "Minimum", ["reshaped", "reshaped"], { T }),
    nodeText("less", "Less", ["least", "reshaped"], { T }),
    nodeText("cast", "Cast", ["less"], { SrcT: "DT_BOOL", DstT: T }),
    nodeText("out", "Identity", ["cast"], { T }),
  ];
  await openFile("ops.pbtxt", graph.join(""));
  await node("out").waitFor();
  assert.deepEqual(await drawn(), ["x", "shape", "least", "less", "cast", "out"]);
  await input("x").fill("[1, 2]");
  await input("shape").fill("[3]");
  assert.equal(await runGraph(), "Failed");
  assert.equal(await stateOf("reshaped"), "failed");
});

test("290 nodes are laid out once, off the page's thread, and can be fitted and zoomed", async () => {
  await watchWorkers();
  await openFile("large.pbtxt", largeGraph(290));
  await node("n289").waitFor({ state: "attached" });
  await input("n0").fill("3");
  for (const _ of [1, 2]) assert.match(await runGraph(), /^Done/);
  await page.waitForFunction(() => document.querySelectorAll("#drawing .time").length === 289);
  assert.equal(await page.evaluate(() => globalThis.asked.filter((name) => name === "lay").length), 1);

  const overflows = () => page.locator("#drawing").evaluate((box) => box.scrollWidth > box.clientWidth);
  const width = async () => (await page.locator("#drawing svg").boundingBox()).width;
  const fitted = await width();
  assert.equal(await overflows(), false);
  await button("Zoom in").click();
  await frame();
  assert.ok((await overflows()) && Math.abs((await width()) / fitted - 1.5) < 0.01);
  await page.locator("#zoom-level").click();
  assert.equal(await page.locator("#zoom-level").textContent(), "100%");
  await button("Fit").click();
  assert.equal(await width(), fitted);
});

test("2,000 nodes are too many to draw, which the page says, and they still run", async () => {
  await openFile("huge.pbtxt", largeGraph(2000));
  await page.getByText("This graph has 2,000 nodes to draw, and the page draws at most 600.").waitFor();
  await input("n0").fill("3");
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("n1999"), "3");
});

test("a long chain whose nodes all read one input is drawn with every edge", async () => {
  const link = (at) => nodeText(`n${at + 1}`, "Maximum", [`n${at}`, "n0"], { T: "DT_INT32" });
  await openFile(
    "chain.pbtxt",
    placeholder("n0", "DT_INT32") + Array.from({ length: 599 }, (_, at) => link(at)).join(""),
  );
  await node("n599").waitFor({ state: "attached" });
  assert.equal(await page.locator("#drawing .edge").count(), 2 * 599 - 1);
});
