// The console's main flows in the Firefox on PATH, through the relay and as a static page.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launchFirefox } from "../support/browser.js";
import { relayedConsole, staticConsole } from "../support/console.js";
import { eventually, temporaryFolder } from "../support/servers.js";

const browser = await launchFirefox();
after(() => browser.close());

/** Runs `steps` on a new page of the console, and fails on any error that the page does not catch. */
async function inFirefox(url, steps) {
  const page = await browser.newPage();
  const errors = [];
  // Firefox also reports a request to the member that is down as an error of the page, though the page catches it.
  page.on("pageerror", (error) => error.message.startsWith("Cross-Origin Request Blocked") || errors.push(error));
  await page.setViewport({ width: 1280, height: 860 });
  await page.goto(url);
  const texts = (selector) => page.$$eval(selector, (found) => found.map((one) => one.value || one.textContent));
  async function shows(selector, pattern) {
    const text = async () => (await texts(selector)).join("|");
    await eventually(async () => pattern.test(await text())).catch(async () => assert.match(await text(), pattern));
  }
  async function choose(method) {
    await shows("#method option", new RegExp(method));
    await page.select("#method", method);
    await shows("#method-note", /→/);
  }
  await steps({ page, shows, choose });
  await page.close();
  assert.deepEqual(errors, []);
}

for (const [name, serve] of [
  ["through the relay", relayedConsole],
  ["as a static page", staticConsole],
]) {
  test(`${name}: ask the fleet, group it, run the failures again, and keep the form over a reload`, async () => {
    await inFirefox(await serve(), async ({ page, shows, choose }) => {
      await choose("demo.Fleet/Status");
      await page.type("#expect", '.zone != "north"');
      await page.click("#batch-run");
      await shows("#batch-state", /^Done: 4 of 5/);
      await shows("#table tbody tr", /ada.*bob.*cyd.*dee.*UNAVAILABLE/);
      await page.type("#group-by", ".version\n");
      await shows("#groups button", /2\.4\.1.*2\.3\.9/);
      await page.click("#run-failures");
      await shows("#batch-state", /^Done/);
      await shows("#counts button", /^OK 4\|UNAVAILABLE 1$/);

      await page.reload();
      await shows("#method", /^demo\.Fleet\/Status$/);
      await shows("#expect", /north/);
    });
  });

  test(`${name}: fill in the schema's form, put a table through a model, and cancel a tail`, async () => {
    const table = join(temporaryFolder(), "reviews.csv");
    writeFileSync(table, `id,text\n${Array.from({ length: 300 }, (_, id) => `r${id},I love it\n`).join("")}`);
    await inFirefox(await serve(), async ({ page, shows, choose }) => {
      await choose("demo.Model/Classify");
      await page.locator("#schema-rows :is(input, textarea)").fill("typed");
      await shows("#request", /"id": "typed"/);

      await (await page.$("#rows-file")).uploadFile(table);
      await shows("#rows-count", /300 rows/);
      await page.select("#layout", "spread");
      await page.type("#retries", "3");
      await page.click("#batch-run");
      await shows("#batch-state", /^Done: 300 of 300/);
      await shows("#table tbody tr", /r0.*POSITIVE/);

      await page.click("#forget-rows");
      await choose("demo.Logs/Tail");
      await page.click("#batch-run");
      await shows("#table tbody tr", /INFO|WARN|DEBUG/i);
      await page.keyboard.press("Escape");
      await shows("#batch-state", /^Cancelled/);
    });
  });

  test(`${name}: run the example flow, and draw its steps`, async () => {
    await inFirefox(await serve(), async ({ page, shows }) => {
      await shows("#method option", /demo/);
      await page.click("#graph-link");
      await shows("#drawing", /Route.*Search/s);
      await page.click("#step-run");
      await shows("#step-state", /^Done/);
      await shows("#graph-outputs", /tail latency/);
      await shows("#graph-steps", /UNAVAILABLE/);
    });
  });
}
