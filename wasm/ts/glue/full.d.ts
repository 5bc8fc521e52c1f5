// Types for the glue that wasm-bindgen generates, so that checking them needs no Rust build.
import type { Fields } from "../binding.js";
import type * as binding from "../full/binding.js";

export { Connections, default } from "./small.js";
export const Types: new (settings: Fields) => binding.Types;
