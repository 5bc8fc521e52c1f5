// The page's side of layout-worker.ts.
import type { Layout, LayoutRequest, Layouts } from "./layout-worker.js";
import { StoppableWorker } from "./stoppable-worker.js";

const LONGEST_SECONDS = 15;
/** Enough for one graph in both directions, with and without every node. */
const MOST_KEPT = 4;

const worker = new StoppableWorker<Layouts>(
  () => new Worker(new URL("./layout-worker.ts", import.meta.url), { type: "module" }),
);
const kept = new Map<string, Promise<Layout>>();
/** The request that the worker has. */
let current = "";

/** The same request is laid out once. Another one ends any that is still being laid out. */
export function layOut(request: LayoutRequest): Promise<Layout> {
  const key = JSON.stringify(request);
  const known = kept.get(key);
  if (known !== undefined) return known;
  if (worker.isBusy) {
    kept.delete(current);
    worker.stop("Another graph is being laid out.");
  }
  const tooLong = `This graph is too tangled to lay out in ${LONGEST_SECONDS} s.`;
  const timer = setTimeout(() => worker.stop(tooLong), LONGEST_SECONDS * 1000);
  const layout = worker.ask((layouts) => layouts.lay(request)).finally(() => clearTimeout(timer));
  current = key;
  kept.set(key, layout);
  // A busy machine may manage it another time.
  layout.catch(() => kept.get(key) === layout && kept.delete(key));
  for (const old of [...kept.keys()].slice(0, -MOST_KEPT)) kept.delete(old);
  return layout;
}
