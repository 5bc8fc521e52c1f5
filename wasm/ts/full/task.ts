import { type Signals, stopBy } from "../signals.js";
import type { Task } from "./binding.js";

/** Waits for a task, which any of the signals stops, and frees it. */
export async function finish<Result>(task: Task<Result>, signals: Signals): Promise<Result> {
  const stopListening = stopBy(signals, task);
  try {
    return await task.result();
  } finally {
    stopListening();
    task.free();
  }
}
