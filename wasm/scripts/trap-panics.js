// Rewrites a module's text so that a panic traps at once: `trap-panics.js FILE`.
//
// It traps in the end anyway, and this target never shows its message. Stable Rust has no switch for
// leaving out the code that formats it, which wasm-opt can drop after this.
import { readFileSync, writeFileSync } from "node:fs";

/** Functions of the standard library that never return. A name that no longer matches only costs size. */
const PANICS = [
  "panicking::(panic|assert_failed)",
  "(option|result)::(unwrap|expect)_failed",
  "cell::panic_already",
  "slice::index::slice_index_fail",
  "slice::copy_from_slice_impl::len_mismatch_fail",
  "raw_vec::(handle_error|capacity_overflow)",
  "alloc::handle_alloc_error",
];

// A function's first line is indented by one space, and the lines of its body by more.
const panicking = new RegExp(`^( \\(func \\$(?:core|alloc)[^ :]*::(?:${PANICS.join("|")}).*\\n)(?:  .*\\n)+`, "gm");

const [file] = process.argv.slice(2);
writeFileSync(file, readFileSync(file, "utf8").replace(panicking, "$1  (unreachable)\n"));
