// Flows, in Node and in Chromium. The core's tests cover their rules.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "allcall/full";
import { launchChromium } from "./support/browser.js";
import { COMMAND, demoFleet, PACKAGE, ROOT, staticSite } from "./support/servers.js";

const SEARCH = readFileSync(join(ROOT, "native/cli/src/demo/search.yaml"), "utf8");
const fleet = await demoFleet();
const feeds = { router: fleet[0], query: "tea" };
const client = await createClient();

test("one flow gives the same outputs from the command, Node and Chromium", async (context) => {
  const flags = ["graph", "run", "-", "--feed", `router=${feeds.router}`, "--feed", "query=tea"];
  const { outputs } = JSON.parse(execFileSync(COMMAND, flags, { input: SEARCH }));
  assert.deepEqual([outputs.top.length, outputs.failed], [10, [fleet[4]]]);
  for (const protocol of ["grpc-web", "grpc"])
    assert.deepEqual((await (await createClient({ protocol })).loadFlow(SEARCH).run(feeds)).outputs, outputs);

  const browser = await launchChromium();
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(await staticSite(PACKAGE));
  const inPage = async ([text, feeds]) => {
    const { createClient } = await import("/dist/full.js");
    return (await createClient()).loadFlow(text).run(feeds);
  };
  assert.deepEqual((await page.evaluate(inPage, [SEARCH, feeds])).outputs, outputs);
});

test("a flow tells its parts, and a run its steps", async () => {
  const flow = client.loadFlow(SEARCH);
  assert.deepEqual([...flow.inputs, ...flow.outputs], ["router", "query", "top", "failed"]);
  assert.deepEqual(flow.steps[1], { name: "hits", method: "demo.Shard/Search", needs: ["route"] });
  const { outputs, stats } = await flow.run(feeds, { fetches: ["failed"] });
  assert.deepEqual(outputs, { failed: [fleet[4]] });
  assert.deepEqual(
    stats.map(({ step, calls, failed }) => `${step} ${calls} ${failed}`),
    ["route 1 0", "hits 5 1"],
  );
});

test("a fault names its line, and a failure its step", async () => {
  assert.throws(() => client.loadFlow(SEARCH.replace("$router", "$ruoter"), "s.yaml"), /s\.yaml, line 6.*`\$router`/);
  assert.throws(() => client.loadFlow({}), /must be a string/);
  const flow = client.loadFlow(SEARCH.replace("skip", "fail"));
  await assert.rejects(flow.run(feeds), { status: "UNAVAILABLE", message: /^step `hits` \(demo\.Shard\/Search\) at / });
  await assert.rejects(flow.run({ ...feeds, router: undefined }), /input `router`/);
  await assert.rejects(flow.run(feeds, { quorum: 1 }), /left out for a graph or a flow/);
});

test("a signal and a deadline end a run that would not end", async () => {
  const flow = client.loadFlow("inputs: [at]\nsteps: {tail: {call: demo.Logs/Tail, to: $at, on_failure: skip}}");
  await assert.rejects(flow.run({ at: fleet[0] }, { signal: AbortSignal.timeout(300) }), { status: "CANCELLED" });
  await assert.rejects(flow.run({ at: fleet[0] }, { deadlineMs: 300 }), { status: "DEADLINE_EXCEEDED" });
});
