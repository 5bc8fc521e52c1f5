/** The actions that wait for each signal. They share a listener, since Node warns of more than ten. */
const WAITING = new WeakMap<AbortSignal, { actions: Set<() => void>; listener: () => void }>();

/** Calls `action` when any of the signals is aborted, or now if one has been. Returns how to stop listening. */
export function onAbort(signals: readonly AbortSignal[], action: () => void): () => void {
  const stops = [...new Set(signals)].map((signal) => listen(signal, action));
  return () => {
    for (const stop of stops) stop();
  };
}

function listen(signal: AbortSignal, action: () => void): () => void {
  if (signal.aborted) action();
  const { actions, listener } = WAITING.get(signal) ?? begin(signal);
  actions.add(action);
  return () => {
    if (!actions.delete(action) || actions.size > 0) return;
    WAITING.delete(signal);
    signal.removeEventListener("abort", listener);
  };
}

function begin(signal: AbortSignal) {
  const actions = new Set<() => void>();
  function listener(): void {
    for (const action of actions) action();
  }
  WAITING.set(signal, { actions, listener });
  signal.addEventListener("abort", listener);
  return { actions, listener };
}
