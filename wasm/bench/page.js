// Runs the measurements, and posts each line of the report to run.js.
import init from "../dist/glue/small.js";
import { createClient } from "../dist/index.js";
import { CLIENTS, METHOD, REQUEST } from "./clients.js";

const plan = JSON.parse(new URLSearchParams(location.search).get("plan"));
const post = (path, body) => fetch(`${plan.reportTo}/${path}`, { method: "POST", mode: "no-cors", body });
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function compare(title, address, width) {
  const names = Object.keys(CLIENTS);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  // Round 0 only warms up. The order rotates, so that no client always follows the same one.
  for (let round = 0; round <= plan.rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(turn + round) % names.length];
      const began = performance.now();
      await CLIENTS[name](address, plan.calls, width);
      if (round > 0) times[name].push(performance.now() - began);
    }
  }
  await post("line", `${title}, ${plan.calls} calls, ${width} at once; medians of ${plan.rounds} rounds`);
  for (const name of names) {
    const ratio = median(times[name].map((time, round) => time / times["bare fetch"][round]));
    const time = `${median(times[name]).toFixed(0).padStart(6)} ms`;
    await post("line", `  ${name.padEnd(12)}${time}  ${ratio.toFixed(3)} of bare fetch`);
  }
}

async function watchMemory(address, total) {
  const client = await createClient({ perOrigin: 100 });
  const { memory } = await init();
  function* calls() {
    for (let made = 0; made < total; made++) yield { address, method: METHOD, request: REQUEST };
  }
  await post("line", `WebAssembly memory over ${total} calls`);
  let ended = 0;
  for await (const outcome of client.scatter(calls())) {
    if (!outcome.ok) throw new Error(outcome.message);
    if (++ended % Math.ceil(total / 5) === 0)
      await post("line", `  after ${ended}: ${memory.buffer.byteLength / 1024} KiB`);
  }
}

async function main() {
  await compare("HTTP/1.1", plan.http1, 6);
  await compare("HTTP/2", plan.http2, 64);
  if (plan.memoryCalls > 0) await watchMemory(plan.http2, plan.memoryCalls);
}

main().then(
  () => post("done"),
  (error) => post("failed", String(error)),
);
