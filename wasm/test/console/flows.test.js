// The Graph view with flows, against the demo fleet.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  button,
  downloaded,
  dropFiles,
  field,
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
  step,
  watchWorkers,
} from "../support/graph-view.js";
import { COMMAND, eventually, ROOT } from "../support/servers.js";

await openForEachTest(await staticConsole());
const silent = await silentServer();
let fleet;
beforeEach(async () => {
  fleet = (await field("Addresses").inputValue()).split("\n");
  await openGraphView();
});

const HEALTH = "grpc.health.v1.Health/Check";
const CHAIN = `inputs: [a, b]
steps:
  first: {call: ${HEALTH}, to: $a}
  second: {call: ${HEALTH}, to: $b, after: first}
  third: {call: ${HEALTH}, to: $a, after: second}
outputs:
  status: $third[0].status
`;
const withoutCalls = (inputs, outputs) =>
  `inputs: ${inputs}\nsteps:\n  none: {call: ${HEALTH}, to: '[]'}\noutputs: ${outputs}\n`;
const stateOf = (name) => node(name).getAttribute("data-state");
const timed = () =>
  page.locator("#drawing .node:has(.time)").evaluateAll((nodes) => nodes.map((one) => one.dataset.name));

async function openChain(second) {
  await openFile("chain.yaml", CHAIN);
  await input("a").fill(fleet[0]);
  await input("b").fill(second);
}

test("the example gives what the command gives, matches its default query, and hides no failed shard", async () => {
  assert.equal(await input("router").inputValue(), fleet[0]);
  await screenshots("graph-example");
  assert.match(await runGraph(), /^Done in .*, with 1 failed call$/);
  const words = ["graph", "run", join(ROOT, "native/cli/src/demo/search.yaml"), `--feed=router=${fleet[0]}`];
  const { outputs } = JSON.parse(execFileSync(COMMAND, words, { stdio: "pipe" }));
  const top = JSON.parse(await outputText("top"));
  assert.deepEqual(top, outputs.top);
  assert.ok(top.length === 10 && top.every((title) => title.includes("tail latency")), String(top));
  assert.deepEqual(JSON.parse(await downloaded("Download all")), outputs);

  assert.deepEqual(await failedCalls("hits"), [[outputs.failed[0], "UNAVAILABLE"]]);
  assert.match(
    await node("hits").getAttribute("aria-label"),
    /^hits, demo.Shard\/Search, [\d.]+ m?s, 1 of 5 calls failed$/,
  );
  assert.deepEqual([await stateOf("route"), await stateOf("hits")], ["done", "partial"]);
  await screenshots("graph-done");
});

test("an error shows with its line as one types, stops a run, and goes when it is mended", async () => {
  await editor().fill(CHAIN.replace("after: first", "after: frist"));
  await page.locator("#flow-problem", { hasText: /^Line 4: .*`frist`.*`first`/ }).waitFor();
  await screenshots("graph-error");
  assert.equal(await runGraph(), "Failed");
  assert.match(await problem(), /^Line 4: /);
  await button("Line 4:").click();
  assert.equal(await editor().evaluate((area) => area.value.slice(area.selectionStart).split(":")[0]), "second");

  await editor().fill(CHAIN);
  await node("third").waitFor();
  assert.equal(await page.locator("#flow-problem").isVisible(), false);
  assert.deepEqual(await page.locator("#graph-inputs label").allTextContents(), ["a", "b"]);
  assert.equal(await node("hits").count(), 0);
});

test("a field that the method lacks is marked at its line when the flow is run", async () => {
  await editor().fill((await editor().inputValue()).replace("{query: $query}}", "{qurey: $query}}"));
  assert.equal(await runGraph(), "Failed");
  assert.match(await page.locator("#flow-problem").textContent(), /^Line 6: .*has no field `qurey`/);
});

test("a failed run marks the step at fault, keeps the times of those that ran, and none from the run before", async () => {
  await openChain(fleet[1]);
  assert.match(await runGraph(), /^Done in [\d.]+ m?s$/);
  assert.deepEqual(await timed(), ["first", "second", "third"]);
  await input("b").fill(fleet.at(-1));
  assert.equal(await runGraph(), "Failed");
  assert.deepEqual(await timed(), ["first", "second"]);
  assert.deepEqual(await Promise.all(["first", "second", "third"].map(stateOf)), ["done", "failed", "skipped"]);
  assert.deepEqual(await failedCalls("second"), [[fleet.at(-1), "UNAVAILABLE"]]);
  assert.equal(await output("status").count(), 0);
  const isWhole = (svg) => {
    const [drawn, shown] = [svg.getBBox(), svg.viewBox.baseVal];
    return drawn.y >= shown.y && drawn.y + drawn.height <= shown.y + shown.height;
  };
  assert.ok(await page.locator("#drawing svg").evaluate(isWhole), "an edge is cut off");
  await screenshots("graph-failed");
});

test("an output whose expression fails is marked", async () => {
  await openFile("bad.yaml", withoutCalls("{n: 1}", "{fine: $n, broken: '$n | keys'}"));
  assert.equal(await runGraph(), "Failed");
  assert.deepEqual([await stateOf("fine"), await stateOf("broken")], ["", "failed"]);
});

test("a cancelled run marks the step that was waiting, and keeps the times of those that ran", async () => {
  await openChain(silent.address);
  await Promise.all([silent.called(), page.locator("#step-run").click()]);
  await page.keyboard.press("Escape");
  assert.equal(await runEnded(), "Cancelled");
  assert.deepEqual(await timed(), ["first", "second"]);
  assert.deepEqual(await Promise.all(["first", "second", "third"].map(stateOf)), ["done", "cancelled", "skipped"]);
});

test("an expression that never ends can be cancelled, and the next run works", async () => {
  await openFile("endless.yaml", withoutCalls("{n: 1e18}", "{count: 'reduce range($n) as $i (0; . + 1)'}"));
  await watchWorkers();
  await page.locator("#step-run").click();
  await page.waitForFunction(() => globalThis.asked.includes("run"));
  // A cancel that comes before the expression has begun needs no new worker, so this waits until one is stuck.
  const allAnswer = () => Promise.allSettled(page.workers().map((worker) => worker.evaluate("0")));
  await eventually(() => Promise.race([allAnswer().then(() => false), sleep(1500, true)]));
  await page.locator("#step-cancel").click();
  assert.equal(await runEnded(), "Cancelled");
  await input("n").fill("3");
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("count"), "3");
});

test("opening another flow during a run ends that run, and nothing of it shows under the new one", async () => {
  await openChain(silent.address);
  const [[request]] = await Promise.all([silent.called(), page.locator("#step-run").click()]);
  await openFile("other.yaml", CHAIN.replace("status:", "answer:"));
  assert.equal(await runEnded(), "");
  await node("answer").waitFor();
  assert.deepEqual(await timed(), []);
  assert.equal(await page.locator("#graph-result .report section").count(), 0);
  request.destroy();
});

test("a refused file leaves the earlier flow under its own name, and a broken flow replaces it whole", async () => {
  await pickFile("photo.png", Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 1, 2]));
  await page.locator("#open-problem", { hasText: /photo\.png.*search\.yaml is still open/ }).waitFor();
  assert.equal(await page.locator("#graph-title").textContent(), "search.yaml");

  await pickFile("broken.yaml", "steps:\n  one: {cal: a.B/C}\n");
  await page.locator("#flow-problem", { hasText: /^Line 2: / }).waitFor();
  assert.equal(await page.locator("#graph-title").textContent(), "broken.yaml");
  assert.equal(await page.locator("#drawing .node, #graph-inputs input").count(), 0);
  assert.equal(await runGraph(), "Failed");
  assert.equal(await step("route").count(), 0);
});

test("two dropped files are refused by name, and one is opened however it was saved", async () => {
  await dropFiles("#graph-view", { "a.yaml": CHAIN, "b.yaml": CHAIN });
  await page.locator("#open-problem", { hasText: /one file at a time.*a\.yaml, b\.yaml/ }).waitFor();
  assert.equal(await page.locator("#graph-title").textContent(), "search.yaml");
  await dropFiles("#graph-view", { "notepad.txt": Buffer.from(`\ufeff${CHAIN.replaceAll("\n", "\r\n")}`, "utf16le") });
  await node("third").waitFor();
  assert.equal(await editor().inputValue(), CHAIN);
  assert.equal(await page.locator("#open-problem").isVisible(), false);
});

test("an input is read as --feed reads it", async () => {
  await openFile("echo.yaml", withoutCalls("{text: ~, limit: 10}", "{text: $text, limit: $limit}"));
  for (const [typed, value] of [
    ['"green tea" rust', '"green tea" rust'],
    ["[draft] rust", "[draft] rust"],
    ["007", "007"],
    ['"1.5"', "1.5"],
    ['["a", 1]', ["a", 1]],
  ]) {
    await input("text").fill(typed);
    assert.match(await runGraph(), /^Done/);
    assert.deepEqual([JSON.parse(await outputText("text")), await outputText("limit")], [value, "10"]);
  }
  await input("limit").fill("many");
  assert.equal(await runGraph(), "Failed");
  assert.match(await problem(), /`limit`/);
});

test("an output keeps every digit, and a long one can be read to its end and saved whole", async () => {
  await openFile("long.yaml", withoutCalls("[id]", `{id: '{id: $id}', all: '[range(1200)]', text: '"<b>" * 10000'}`));
  await input("id").fill("[9007199254740993]");
  assert.match(await runGraph(), /^Done/);
  assert.equal(await outputText("id"), '{\n  "id": [\n    9007199254740993\n  ]\n}');
  assert.match(await output("all").textContent(), /1,200 items.*of 3/);
  await output("all").getByLabel("Page").fill("3");
  await output("all").getByLabel("Page").blur();
  await output("all")
    .locator("pre", { hasText: /1199\s+\]$/ })
    .waitFor();
  assert.deepEqual(JSON.parse(await downloaded("Download text")), "<b>".repeat(10000));
  const first = await outputText("text");
  await output("text").getByRole("button", { name: "Next" }).click();
  await output("text").locator("pre", { hasText: /"$/ }).waitFor();
  assert.equal(JSON.parse(first + (await outputText("text"))), "<b>".repeat(10000));
});

test("only the ticked outputs and steps are run", async () => {
  await openChain(fleet.at(-1));
  await page.getByText("Fetches and targets", { exact: false }).first().click();
  for (const name of ["status", "second", "third"]) await page.getByRole("checkbox", { name }).uncheck();
  assert.match(await runGraph(), /^Done/);
  assert.deepEqual(await timed(), ["first"]);
  await page.getByRole("checkbox", { name: "first" }).uncheck();
  assert.equal(await runGraph(), "Failed");
  assert.match(await problem(), /nothing would run/);
});

test("the text and the inputs survive a reload, but an input that headers read is not stored", async () => {
  const text = CHAIN.replace("[a, b]", "[a, b, token]").replace("to: $a}", "to: $a, headers: {x-token: $token}}");
  await editor().fill(text);
  await input("token").fill("hunter2");
  await input("b").fill("typed:1");
  await page.reload();
  await node("third").waitFor();
  assert.equal(await editor().inputValue(), text);
  assert.deepEqual([await input("b").inputValue(), await input("token").inputValue()], ["typed:1", ""]);
  assert.ok(!(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).includes("hunter2"));
  assert.equal(await downloaded("Save"), text);
});

test("text that the example or a file replaced comes back from Earlier edits, also after a reload", async () => {
  await editor().fill(CHAIN);
  await input("a").fill("typed:1");
  await button("Example").click();
  await input("query").waitFor();
  await editor().fill("# half a thought");
  await openFile("other.yaml", CHAIN.replace("status:", "answer:"));
  await page.reload();
  await page.getByText("Earlier edits").click();
  const earlier = page.locator("#earlier-list button");
  await earlier.nth(1).click();
  await node("status").waitFor();
  assert.deepEqual([await editor().inputValue(), await input("a").inputValue()], [CHAIN, "typed:1"]);
  await earlier.click();
  await page.locator("#flow-problem").waitFor();
  assert.equal(await editor().inputValue(), "# half a thought");
});

test("after an edit the drawing has no times, and the outputs say that they are older", async () => {
  await runGraph();
  await editor().press("Control+End");
  await editor().pressSequentially("  asked: $query");
  await node("asked").waitFor();
  assert.deepEqual(await timed(), []);
  assert.ok(await page.getByText("The flow was edited after this run.").isVisible());
});
