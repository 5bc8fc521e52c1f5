/// <reference types="node" />

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
  isMockActive?: boolean;
}

/** Where Node's `fetch` finds its dispatcher. The number is the version of the interface between the two. */
const GLOBAL = Symbol.for(`undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "0", 10) < 8 ? 1 : 2}`);
const current = () => (globalThis as unknown as Record<symbol, Dispatcher>)[GLOBAL] as Dispatcher;

/** The global dispatcher, with any proxy that it has, but without its limit of 300 s on a server's silence. */
const dispatcher: Dispatcher = {
  dispatch: (options, handler) => current().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
  get isMockActive() {
    return current().isMockActive;
  },
};

/** The global `fetch`, on which a stream may stay quiet for as long as its own timeout allows. */
export const patientFetch = (url: string, init: RequestInit) => fetch(url, { ...init, dispatcher } as RequestInit);
