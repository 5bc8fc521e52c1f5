// Drives the console's Graph view.
import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";
import { page } from "./console.js";

export const input = (name) => page.locator("#graph-inputs").getByLabel(name, { exact: true });
export const editor = () => page.locator("#flow-text");
export const node = (name) => page.locator(`#drawing .node[data-name="${name}"]`);
export const step = (name) => page.locator(`#graph-steps section[aria-label="${name}"]`);
export const output = (name) => page.locator(`#graph-outputs section[aria-label="${name}"]`);
export const outputText = (name) => output(name).locator("pre:not([aria-busy])").textContent();
export const problem = () => page.locator("#step-problem").textContent();

/** Goes to the view, and waits for the example. */
export async function openGraphView() {
  await page.locator("#graph-link").click();
  await node("hits").waitFor();
}

export async function pickFile(name, content) {
  await page.locator("#graph-file").setInputFiles({ name, mimeType: "", buffer: Buffer.from(content) });
}

/** Opens a flow or a graph that has no error. */
export async function openFile(name, content) {
  await pickFile(name, content);
  await page.locator("#graph-title").getByText(name, { exact: true }).waitFor();
  await page.locator("#graph-choices").waitFor();
}

/** Resolves to the line about how the run ended. */
export async function runEnded() {
  await page.locator("#step-run:enabled").waitFor();
  return page.locator("#step-state").textContent();
}

export async function runGraph() {
  await page.locator("#step-run").click();
  return runEnded();
}

/** The address and the status of each failed call that is listed for a step. */
export function failedCalls(name) {
  const parts = (lines) => lines.map((line) => [...line.querySelectorAll("code, b")].map((part) => part.textContent));
  return step(name).locator(".failures p").evaluateAll(parts);
}

/** From now on, `globalThis.asked` in the page lists the names of the functions that it calls in its workers. */
export function watchWorkers() {
  return page.evaluate(() => {
    const send = Worker.prototype.postMessage;
    globalThis.asked = [];
    Worker.prototype.postMessage = function (message, ...rest) {
      globalThis.asked.push(message.path?.[0]);
      send.call(this, message, ...rest);
    };
  });
}

/** A server that never answers. `called()` resolves at its next request. */
export async function silentServer() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  return { address: `http://127.0.0.1:${server.address().port}`, called: () => once(server, "request") };
}
