// Rewrites a module's text so that a panic traps at once: `trap-panics.js FILE`.
//
// It traps in the end anyway, and this target never shows its message. Stable Rust has no switch for
// leaving out the code that formats it, which wasm-opt can drop after this, or the messages and source positions.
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

/** Zeroes the source positions in the read-only data, which starts at the address `base`. */
function erasePositions(data, base) {
  const text = data.toString("latin1");
  const paths = [];
  // A position is four words: the address and length of a path that ends in a zero byte, a line and a column.
  for (let at = 0; at + 16 <= data.length; at += 4) {
    const start = data.readUInt32LE(at) - base;
    const end = start + data.readUInt32LE(at + 4);
    if (start < 0 || end - start > 4096 || !/^[^\0]+\.rs\0$/.test(text.slice(start, end + 1))) continue;
    data.fill(0, at, at + 16);
    paths.push([start, end]);
  }
  for (const [start, end] of paths) data.fill(0, start, end);
  return data;
}

/** Texts that only those functions read. One that no longer matches only costs size. */
const MESSAGES = [
  "(advance|index|split_to) out of bounds: (the len is )?",
  " but (the index is|advancing by|ends at) ",
  "(slice index starts at|range (start|end) index| out of range for slice of length) ",
  "cannot advance past `remaining`: ",
  "assertion `left | right` failed(: |\n  left: )",
  "copy_from_slice: source slice length | does not match destination slice length ",
  "assertion failed: ([ij] < self\\.len|slot\\.is_none)\\(\\)",
  "internal error: entered unreachable code(: invalid Once state)?",
  "one-time initialization may not be performed recursively",
  "Map must not be polled after it returned `Poll::Ready`",
  "cannot recursively acquire mutex",
  "attempt to (join into collection with len > usize::MAX|divide by zero)",
  "overflow in Duration::new",
  "finish: (callbacks should be Some|result should be None)",
  "FnOnce called more than once",
  "Attempted to initialize thread-local while it is being dropped",
  "Out of bounds access",
  "(Hash table )?capacity overflow",
  "a formatting trait implementation returned an error when the underlying stream did not",
  "called `(Result|Option)::unwrap\\(\\)` on an? `(Err|None)` value",
  "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive",
  "LazyCell instance has previously been poisoned",
  "`async fn` resumed after completion",
  "RefCell already (mutably )?borrowed",
  "Tried to shrink to a larger capacity",
];

const ESCAPES = { n: "\n", r: "\r", t: "\t" };

function withoutPanicData(_, head, base, escaped) {
  const unescaped = escaped.replace(/\\([0-9a-f]{2}|.)/g, (_, code) =>
    code.length === 2 ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[code] ?? code),
  );
  const silent = unescaped.replace(new RegExp(MESSAGES.join("|"), "g"), (message) => "\0".repeat(message.length));
  const data = erasePositions(Buffer.from(silent, "latin1"), Number(base));
  return `${head}"${data.toString("hex").replace(/../g, "\\$&")}")`;
}

/** What only prints the values in a panic's message. Tables of methods keep it from being dropped. */
const printing =
  /^( \(func \$<[^ ]*(?:PadAdapter|(?:TryFromSliceError|LayoutError|Canceled)[^ ]*::Debug>).*\n)(?: {2}.*\n)+/gm;

const [file] = process.argv.slice(2);
const trapping = readFileSync(file, "utf8")
  .replace(panicking, "$1  (unreachable)\n")
  .replace(printing, "$1  (unreachable)\n");
writeFileSync(file, trapping.replace(/^( \(data \$\.rodata \(i32\.const (\d+)\) )"(.*)"\)$/m, withoutPanicData));
