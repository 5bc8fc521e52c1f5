// Writes a twin of each entry that holds its WebAssembly, for development servers.
//
// Vite before version 8 moves a dependency's scripts away from its other files, so that they cannot be found.
import { readFileSync, writeFileSync } from "node:fs";

const built = (name) => new URL(`../dist/${name}`, import.meta.url);

for (const [entry, wasm] of Object.entries({ index: "small", full: "full" })) {
  const source = `import { createClient as create } from "./${entry}.js";

export * from "./${entry}.js";

const wasm = Uint8Array.from(atob("${readFileSync(built(`${wasm}.wasm`), "base64")}"), (byte) => byte.charCodeAt(0));

export const createClient = (options) => create({ ...options, wasm: options?.wasm ?? wasm });
`;
  writeFileSync(built(`${entry}.inline.js`), source);
}
