// Drives the console's form.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { field, page } from "./console.js";
import { eventually, ROOT } from "./servers.js";

export const text = (selector) => page.locator(selector).textContent();
export const request = () => field("Request").inputValue();
export const exactButton = (name) => page.getByRole("button", { name, exact: true });
export const unfoldMore = () => page.getByText("Rate, hedge").click();

/** Waits for an element's text to match. */
export async function says(selector, pattern) {
  let last;
  await eventually(async () => {
    last = await text(selector);
    return pattern.test(last);
  }).catch(() => assert.match(last, pattern));
}

/** Changes the addresses, and waits for the end of the lookup that this starts. */
export async function setAddresses(...addresses) {
  await field("Addresses").fill(addresses.join("\n"));
  await field("Addresses").blur();
  await says("#method-note", /^(?!Looking)/);
}

/** Chooses a method, and waits until the page shows it. */
export async function choose(method) {
  await field("Method").selectOption(method);
  await says("#method-note", /→/);
}

/** Picks files, given as `{name: content}` or as pairs, with the input of this id. */
export function pick(id, files) {
  const entries = Array.isArray(files) ? files : Object.entries(files);
  const picked = entries.map(([name, content]) => ({ name, mimeType: "", buffer: Buffer.from(content) }));
  return page.locator(`#${id}`).setInputFiles(picked);
}

/** Files of tests/fixtures/schemas, as `{name: content}`. */
export function schemaFixtures(...names) {
  return Object.fromEntries(
    names.map((name) => [basename(name), readFileSync(join(ROOT, "tests/fixtures/schemas", name))]),
  );
}

/** Holds back the answers to reflection until the returned function is called. */
export async function holdReflection() {
  let resolve;
  const promise = new Promise((given) => {
    resolve = given;
  });
  await page.context().route("**/grpc.reflection.*/*", (route) => promise.then(() => route.continue()).catch(() => {}));
  return resolve;
}
