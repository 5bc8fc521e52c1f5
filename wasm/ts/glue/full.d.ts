// Types for the glue that wasm-bindgen generates, so that checking them needs no Rust build.
import type { Connections, EventSink, Fields } from "../binding.js";
import type * as binding from "../full/binding.js";

export { Connections, default } from "./small.js";
export const Types: new (settings: Fields) => binding.Types;
export function runComputation(
  connections: Connections,
  settings: Fields,
  sink: EventSink,
): binding.Task<binding.RawLiteral[]>;
export const Session: new (connections: Connections, settings: Fields, source: Uint8Array) => binding.Session;
