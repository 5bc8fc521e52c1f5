/** Calls `action` when any of the signals is aborted, or now if one has been. Returns how to stop listening. */
export function onAbort(signals: readonly AbortSignal[], action: () => void): () => void {
  for (const signal of signals) {
    if (signal.aborted) action();
    signal.addEventListener("abort", action);
  }
  return () => {
    for (const signal of signals) signal.removeEventListener("abort", action);
  };
}
