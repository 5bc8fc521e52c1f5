// Shortens the names that a module's text and its glue share: `shorten-names.js TEXT GLUE`.
//
// wasm-bindgen ends most in a hash, which gzip cannot compress. One hash of them all stays, as the name of the module
// that is imported from, so that a .wasm file of another version still fails to load.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

const files = process.argv.slice(2);
const [text, glue] = files.map((file) => readFileSync(file, "utf8"));
const names = Array.from(
  text.matchAll(/^ \((?:import "[^"]+"|export) "((?:__wb|__externref|wasm_bindgen)\w+)"/gm),
  ([, name]) => name,
);
const short = new Map(names.map((name, number) => [name, `_${number.toString(36)}`]));
const version = createHash("sha256").update(names.join()).digest("hex").slice(0, 8);

const shortened = (source) =>
  source.replace(/\w+/g, (name) => short.get(name) ?? name).replace(/"\.\/\w+_bg\.js"/g, `"${version}"`);

writeFileSync(files[0], shortened(text));
writeFileSync(files[1], shortened(glue));
