import type { Signal } from "./host.js";

/** The actions that wait for each signal. They share a listener, since Node warns of more than ten. */
const WAITING = new WeakMap<AbortSignal, { actions: Set<() => void>; listener: () => void }>();

/** The signals that cancel a batch, and those that drain it. */
export interface Signals {
  signals: readonly Signal[];
  drains?: readonly Signal[];
}

/** Work that a signal cancels, or lets finish the calls that are running. */
interface Stoppable {
  cancel(): void;
  drain?(): void;
}

/** Passes the signals of a batch on to its `work`. Returns how to stop listening. */
export function stopBy({ signals, drains = [] }: Signals, work: Stoppable): () => void {
  const stops = [onAbort(signals, () => work.cancel()), onAbort(drains, () => work.drain?.())];
  return () => {
    for (const stop of stops) stop();
  };
}

/** Calls `action` when any of the signals is aborted, or now if one has been. Returns how to stop listening. */
function onAbort(signals: readonly AbortSignal[], action: () => void): () => void {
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
