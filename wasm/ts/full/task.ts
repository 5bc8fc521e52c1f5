import { onAbort } from "../signals.js";
import type { Task } from "./binding.js";

/** Waits for a task, which any of the signals cancels, and frees it. */
export async function finish<Result>(task: Task<Result>, signals: readonly AbortSignal[]): Promise<Result> {
  const stopListening = onAbort(signals, () => task.cancel());
  try {
    return await task.result();
  } finally {
    stopListening();
    task.free();
  }
}
