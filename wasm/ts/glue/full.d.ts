// Types for the glue that wasm-bindgen generates, so that checking them needs no Rust build.
import type { Binding } from "../full/binding.js";

export { Connections, default } from "./small.js";
export const Types: Binding["Types"];
export const Session: Binding["Session"];
export const Flow: Binding["Flow"];
export const runComputation: Binding["runComputation"];
export const startJob: Binding["startJob"];
