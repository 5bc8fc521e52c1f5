// Types for the glue that wasm-bindgen generates for the console, so that checking them needs no Rust build.
export * from "../../../ts/glue/full.js";

export default function init(options: { module_or_path: URL }): Promise<unknown>;
