// Runs a table and large graphs through the console in Chromium, by `allcall ui`, and reports the longest task of the page's thread.
//
//     scripts/build-console && npm run bench:console -- [--rows 100000] [--command PROGRAM] [--any-speed]
//
// It fails if a task takes over 200 ms, unless --any-speed is given. Without --command it builds a release program.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { launchChromium } from "../test/support/browser.js";
import { COMMAND, firstLine, PACKAGE, temporaryFolder } from "../test/support/servers.js";
import { largeGraph } from "../test/support/text-graphs.js";

const LONGEST_ALLOWED_MS = 200;
/** Chromium reports no shorter task. */
const SHORTEST_SEEN_MS = 50;
const DELIBERATE_MS = 300;
const WORDS = ["good", "bad", "fast and reliable", "not good", "a plain remark", "broken and slow", "the best"];

const { values: flags } = parseArgs({
  options: {
    rows: { type: "string", default: "100000" },
    command: { type: "string" },
    "any-speed": { type: "boolean", default: false },
  },
});
const rows = Number(flags.rows);
const inWords = (number) => number.toLocaleString("en");

function releaseCommand() {
  execFileSync("cargo", ["build", "--release", "--package", "allcall-cli"], { cwd: PACKAGE, stdio: "inherit" });
  return join(COMMAND, "../../release/allcall");
}

/** A CSV whose ids are 64-bit integers, in no order. */
function writeTable() {
  const id = (row) => 2n ** 62n + BigInt((row * 7919) % 1_000_003);
  const lines = Array.from({ length: rows }, (_, row) => `${id(row)},${WORDS[row % WORDS.length]} ${row}\n`);
  const file = join(temporaryFolder(), "texts.csv");
  writeFileSync(file, `id,text\n${lines.join("")}`);
  return file;
}

/** Runs in the page, before its own scripts. */
function installProbe() {
  const durations = [];
  const observer = new PerformanceObserver((list) => durations.push(...list.getEntries().map((task) => task.duration)));
  observer.observe({ type: "longtask" });
  const nextFrame = () => new Promise(requestAnimationFrame);
  let lastInput = 0;
  for (const type of ["click", "keydown"]) addEventListener(type, (event) => (lastInput = event.timeStamp), true);
  globalThis.probe = {
    /** The longest task since this was last called. */
    async takeLongest() {
      await nextFrame();
      await new Promise((resume) => setTimeout(resume));
      return Math.max(0, ...durations.splice(0), ...observer.takeRecords().map((task) => task.duration));
    },
    /** Resolves, once the next input has made such an element appear, to the time from that input. */
    async shown(selector, pattern) {
      const earlierInput = lastInput;
      const matches = (element) => new RegExp(pattern).test(element.textContent);
      const giveUp = performance.now() + 600_000;
      while (lastInput === earlierInput || ![...document.querySelectorAll(selector)].some(matches)) {
        if (document.querySelector("#batch-state").textContent === "Failed" || performance.now() > giveUp)
          throw new Error(`the page never showed ${selector}: ${document.querySelector("#batch-problem").textContent}`);
        await nextFrame();
      }
      await nextFrame();
      return performance.now() - lastInput;
    },
  };
}

const command = flags.command ?? releaseCommand();
const url = await firstLine(command, ["ui", "--port=0", "--page", join(PACKAGE, "console/dist")]);
const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
page.setDefaultTimeout(600_000);
page.on("pageerror", (error) => assert.fail(error));
await page.addInitScript(installProbe);
const takeLongest = () => page.evaluate(() => probe.takeLongest());
let longestOfAll = 0;

/** Prints how long `act` takes to show an element that fits `selector` and `pattern`, and the longest task meanwhile. */
async function measure(name, act, selector, pattern = "") {
  const showing = page.evaluate((what) => probe.shown(...what), [selector, pattern]);
  const [shownMs] = await Promise.all([showing, act()]);
  const longest = await takeLongest();
  longestOfAll = Math.max(longestOfAll, longest);
  const task = longest === 0 ? `under ${SHORTEST_SEEN_MS}` : longest.toFixed(0);
  console.log(`${name.padEnd(34)}${task.padStart(10)} ms${inWords(Math.round(shownMs)).padStart(12)} ms`);
}

const click = (selector) => () => page.locator(selector).first().click();
const settledWith = (selector) => `#results:not([aria-busy]) ${selector}`;
const sort = (name, column) => {
  const header = `th[data-column="${column}"]`;
  return measure(name, click(`${header} button`), settledWith(`${header}[aria-sort]`));
};
async function group(name, code, pattern) {
  await page.locator("#group-by").fill(code);
  await measure(name, () => page.locator("#group-by").press("Enter"), settledWith("#groups button"), pattern);
}

await page.goto(url);
await page.locator("#method").selectOption("demo.Model/Classify");
const members = (await page.locator("#addresses").inputValue()).split("\n");
await page.locator("#addresses").fill(members.slice(0, 3).join("\n"));
await page.locator("#layout").selectOption("spread");
await page.locator("#rows-file").setInputFiles(writeTable());
await page.locator("#rows-count", { hasText: `${inWords(rows)} rows` }).waitFor();

await page.evaluate((ms) => {
  const block = (end) => {
    while (performance.now() < end);
  };
  return new Promise((done) => setTimeout(() => done(block(performance.now() + ms))));
}, DELIBERATE_MS);
const deliberate = await takeLongest();
assert.ok(deliberate >= DELIBERATE_MS - 1, `the observer missed a deliberate task of ${DELIBERATE_MS} ms`);
console.log(`${inWords(rows)} rows; a deliberate task of ${DELIBERATE_MS} ms was seen as ${deliberate.toFixed(0)} ms`);
console.log(`${"".padEnd(34)}${"longest task".padStart(13)}${"shown after".padStart(15)}`);

await measure("Run, to the last row", click("#batch-run"), "#batch-state", `^Done: ${inWords(rows)} of`);
await sort("Sort by a 64-bit integer", "response.id");
await sort("Sort by a text", "input.text");
await sort("Sort by time", "elapsed");
await group("Group into three", ".label", "POSITIVE");
await measure("Filter by a group", click("#groups button"), settledWith("#row-count"), " of ");
await group("Group into one for each row", ".id", '"\\d+"');
await measure("Go to the last row", () => page.getByRole("grid").press("End"), settledWith("tr[aria-selected=true]"));
const saving = page.waitForEvent("download");
await measure("Download CSV", click("#save-csv"), "#save-csv:not([aria-busy])");
await (await saving).path();

// At this rate the run takes 20 s or more, so that it cannot end before the cancel.
await page.locator("#group-by").fill("");
await page.locator("details:has(#rate) > summary").click();
await page.locator("#rate").fill(String(rows / 20));
await measure("Run at a rate, to the first row", click("#batch-run"), "#counts button", "^OK");
const ended = async () => Number((await page.locator("#figure-calls").textContent()).split(" ")[0].replaceAll(",", ""));
while ((await ended()) < rows / 2) await sleep(100);
await measure("Cancel halfway", click("#batch-cancel"), "#batch-state", "^Cancelled");

await page.locator("#rate").fill("");
await page.locator("#group-by").fill(".label");
await measure("Run while grouping", click("#batch-run"), "#batch-state", `^Done: ${inWords(rows)} of`);

await measure("Open the Graph view", click("#graph-link"), "#drawing .node");
for (const [nodes, shown] of [
  [290, '#drawing [data-name="n289"]'],
  [600, '#drawing [data-name="n599"]'],
  [2000, "#drawing p"],
]) {
  const open = async () => {
    // The time is counted from a key or a click.
    await page.locator("#graph-title").click();
    const buffer = Buffer.from(largeGraph(nodes));
    await page.locator("#graph-file").setInputFiles({ name: `${nodes}.pbtxt`, mimeType: "", buffer });
  };
  await measure(`Open a graph of ${inWords(nodes)} nodes`, open, shown, "Maximum|at most");
  await page.locator("#graph-inputs input").fill("3");
  await measure("Run it", click("#step-run"), "#step-state", "^Done");
}

await browser.close();
if (longestOfAll > LONGEST_ALLOWED_MS && !flags["any-speed"]) {
  console.error(`a task took ${longestOfAll.toFixed(0)} ms, and ${LONGEST_ALLOWED_MS} ms are allowed`);
  process.exitCode = 1;
}
