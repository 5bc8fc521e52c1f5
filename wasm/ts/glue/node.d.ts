// Types for the glue that wasm-bindgen generates, so that checking them needs no Rust build.
export * from "./full.js";
export { default } from "./small.js";
export function connectionBackoffMs(earlierFailures: number): number;
