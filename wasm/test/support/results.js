// Reads the results of a batch in the console, and chooses what they show.
import { readFileSync } from "node:fs";
import { button, downloaded, page } from "./console.js";

/** Resolves once the table shows what was last asked of it. */
export const settled = () => page.locator("#results:not([aria-busy])").waitFor({ timeout: 100_000 });

/** The texts of a column's cells in view, such as those of `status`, `message` or `response.id`. */
export async function cells(column) {
  await settled();
  return page.locator(`#table td[data-column="${column}"]:not([hidden])`).allTextContents();
}

export const counts = () => page.locator("#counts button").allTextContents();

export function jsonLines(text) {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export const downloadedRows = async () => jsonLines(await downloaded("Download JSONL"));

/** The name and the text of the file that a button downloads. */
export async function downloadedFile(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
  return { name: download.suggestedFilename(), text: readFileSync(await download.path(), "utf8") };
}

export async function sortBy(column) {
  await page.locator(`#table th[data-column="${column}"] button`).click();
  await settled();
}

export async function groupBy(code) {
  await page.locator("#group-by").fill(code);
  await page.locator("#group-by").press("Enter");
  await settled();
}

/** Fills the form. `requests` are objects, one for each line, and `fields` the values of other controls by their ids. */
export async function fillBatch({ addresses, method, requests = [{}], ...fields }) {
  await page.locator("#method").selectOption(method);
  if (addresses !== undefined) await page.locator("#addresses").fill(addresses.join("\n"));
  await page.locator("#request").fill(requests.map((request) => JSON.stringify(request)).join("\n"));
  for (const [id, value] of Object.entries(fields)) {
    const control = page.locator(`#${id}`);
    await (id === "layout" ? control.selectOption(value) : control.fill(String(value)));
  }
}

/** The addresses that the page starts with. Of the demo fleet's, the fourth is slow and odd, and the fifth is down. */
export async function fleet() {
  return (await page.locator("#addresses").inputValue()).split("\n");
}

export const textOf = (selector) => page.locator(selector).textContent();
