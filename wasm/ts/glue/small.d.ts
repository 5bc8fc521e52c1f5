// Types for the glue that wasm-bindgen generates, so that checking them needs no Rust build.
import type { Fields, Init, Connections as Instance } from "../binding.js";

export const Connections: new (settings: Fields) => Instance;

declare const init: Init;
export default init;
