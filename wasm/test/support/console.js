// Drives the console in Chromium. With SCREENSHOTS set to a folder, `screenshots` saves its pictures there.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, beforeEach } from "node:test";
import { launchChromium } from "./browser.js";
import { COMMAND, firstLine, PACKAGE } from "./servers.js";

/** The URL of the static page, beside a demo fleet that it reaches by gRPC-Web. */
export async function staticConsole() {
  const line = await firstLine(process.execPath, [join(PACKAGE, "console/start.js"), "--port=0", "--command", COMMAND]);
  return line.match(/http\S+/)[0];
}

/** The URL of `allcall ui` with these arguments. */
export function relayedConsole(...words) {
  return firstLine(COMMAND, ["ui", "--port=0", "--page", join(PACKAGE, "console/dist"), ...words]);
}

/** The current test's page. */
export let page;

/** Gives each test of the file a new page at `url`, with empty storage. An uncaught error in it fails the test. */
export async function openForEachTest(url) {
  const browser = await launchChromium();
  let errors;
  after(() => browser.close());
  beforeEach(async () => {
    page = await (await browser.newContext({ viewport: { width: 1280, height: 860 } })).newPage();
    errors = [];
    page.on("pageerror", (error) => errors.push(error));
    if (url !== undefined) await open(url);
  });
  afterEach(async () => {
    await page.context().close();
    assert.deepEqual(errors, []);
  });
}

/** Goes to a console, and waits for its list of methods. */
export async function open(url) {
  await page.goto(url);
  await page.locator("#method option").first().waitFor({ state: "attached" });
}

export const field = (label) => page.getByLabel(label, { exact: true });
export const button = (name) => page.getByRole("button", { name });
export const frame = () =>
  page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));

export async function ended(state = /^Done/) {
  await page.locator("#batch-state", { hasText: state }).waitFor({ timeout: 200_000 });
  await frame();
}

export async function run(state) {
  await page.locator("#batch-run").click();
  await ended(state);
}

export async function keepAddresses(count) {
  await field("Addresses").fill((await field("Addresses").inputValue()).split("\n").slice(0, count).join("\n"));
}

export async function downloaded(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
  return readFileSync(await download.path(), "utf8");
}

/** Drops files, given as `{name: content}`, on an element. */
export async function dropFiles(selector, files) {
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      for (const [name, bytes] of files) transfer.items.add(new File([Uint8Array.from(bytes)], name));
      return transfer;
    },
    Object.entries(files).map(([name, content]) => [name, [...Buffer.from(content)]]),
  );
  await page.dispatchEvent(selector, "drop", { dataTransfer });
}

/** Checks that the page does not scroll sideways at 1280 and 390 px, in light and dark, and saves each picture. */
export async function screenshots(name) {
  for (const width of [390, 1280]) {
    for (const colorScheme of ["dark", "light"]) {
      await page.setViewportSize({ width, height: 860 });
      await page.emulateMedia({ colorScheme });
      await frame();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      if (process.env.SCREENSHOTS === undefined) continue;
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `${name}-${width}-${colorScheme}.png`),
        fullPage: true,
      });
    }
  }
}
