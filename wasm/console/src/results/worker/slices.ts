import { SLICE_MS } from "./limits.js";

/** Returns a function to await between the steps of a long task. Now and then it lets other tasks run. */
export function pauses(): () => Promise<void> {
  let sliceEnd = performance.now() + SLICE_MS;
  return async () => {
    if (performance.now() < sliceEnd) return;
    await new Promise((resume) => setTimeout(resume));
    sliceEnd = performance.now() + SLICE_MS;
  };
}

/** Visits items for one slice of time, and returns whether that was enough for all. */
export function visitSome<Item>(items: readonly Item[], visit: (item: Item) => void): boolean {
  const sliceEnd = performance.now() + SLICE_MS;
  for (const item of items) {
    if (performance.now() > sliceEnd) return false;
    visit(item);
  }
  return true;
}
