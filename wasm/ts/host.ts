// The host's own types where the DOM library or Node's types declare them, and stand-ins where neither does.

type Instance<Name extends string, Fallback> =
  typeof globalThis extends Record<Name, { prototype: infer Type }> ? Type : Fallback;

/** An `AbortSignal`. */
export type Signal = Instance<"AbortSignal", { readonly aborted: boolean }>;

/** A `fetch`, as far as the package calls it. */
export type Fetch = typeof globalThis extends { fetch(url: string, init?: infer Init): infer Answer }
  ? (url: string, init: NonNullable<Init>) => Answer
  : (url: string, init: never) => Promise<unknown>;

/** A URL, a `Response`, bytes or a `WebAssembly.Module`. */
export type WasmSource = string | object;
