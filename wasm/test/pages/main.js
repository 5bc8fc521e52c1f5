import { run } from "./batch.js";
import { writeAndRead } from "./etcd.js";

function runInWorker(address) {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  worker.postMessage(address);
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = reject;
  });
}

globalThis.application = { run, runInWorker, writeAndRead };
