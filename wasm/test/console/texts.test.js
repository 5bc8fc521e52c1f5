// Seeded properties of the console's own readers and writers of text, beside JSON.parse, bash and Python.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { runnerImport } from "vite";
import { PACKAGE } from "../support/servers.js";

const source = async (path) => (await runnerImport(join(PACKAGE, "console/src", path), { logLevel: "error" })).module;
const { parseMessages, written } = await source("form/json-text.ts");
const { asCommand } = await source("form/as-command.ts");
const { asPython } = await source("form/as-python.ts");
const { flowOutput } = await source("graph/output-text.ts");

/** Texts of up to eight of `pieces`. */
function randomTexts(pieces, count) {
  let state = 1;
  function below(limit) {
    state = (state * 48271) % 2147483647;
    return state % limit;
  }
  const text = () => Array.from({ length: 1 + below(8) }, () => pieces[below(pieces.length)]).join("");
  return Array.from({ length: count }, text);
}

function attempt(work) {
  try {
    return { value: work() };
  } catch (error) {
    return { error };
  }
}

const JSON_PIECES = [
  ...'{}[],:"\\1. \n\t\u00a0\ufeff',
  '"a"',
  '"a":',
  "-0",
  "1e5",
  "null",
  '"\\u00e9"',
  '"__proto__":',
  '"\\""',
];
const HOSTILE = [..."'\"\\$`!\n\t\r\x1b\x85\u2028 é😀~=#a-*{}%", "$(exit)"];
const runOf = (more) => ({
  fleet: { addresses: ["a:1"], metadata: [] },
  method: "a.B/C",
  rows: { name: "", requests: "{}" },
  options: {},
  schemaFiles: [],
  ...more,
});

test("the form reads and rewrites JSON as JSON.parse does, or names the line of a fault", () => {
  let messages = 0;
  for (const text of randomTexts(JSON_PIECES, 60_000)) {
    const { value, error } = attempt(() => parseMessages(text));
    if (error !== undefined) {
      assert.match(error.message, /^line \d/, text);
      assert.ok("error" in attempt(() => JSON.parse(text)), text);
    }
    for (const message of value?.messages ?? []) {
      assert.deepEqual(
        JSON.parse(written(message.value, "")),
        JSON.parse(text.slice(message.start, message.end)),
        text,
      );
      messages++;
    }
  }
  assert.ok(messages > 1000, `only ${messages} texts were messages`);
});

test("a long string without its closing quote is one fault", () => {
  assert.throws(() => parseMessages(`{"value": "${'\\"'.repeat(90_000)}}`), /^Error: line 1/);
});

test("a flow's output is the same JSON once it is indented, also with millions of escapes", async () => {
  const shown = async (value) => JSON.parse(await new Blob(flowOutput("a", JSON.stringify(value)).pages).text());
  for (const text of randomTexts(JSON_PIECES, 500)) {
    const value = { [text]: [text, [], {}, { n: -1.5e-7 }] };
    assert.deepEqual(await shown(value), value);
  }
  assert.equal(flowOutput("a", JSON.stringify("\n".repeat(5e6))).json.size, 1e7 + 2);
});

test("bash gives a copied command each text as it was", () => {
  const texts = randomTexts(HOSTILE, 500).map((text) => `x${text}`);
  const commands = texts.map((expect) => asCommand(runOf({ expect }), []).text);
  const input = ['allcall() { for last; do :; done; printf "%s\\0" "$last"; }', ...commands].join("\n");
  assert.deepEqual(execFileSync("bash", { input, encoding: "utf8" }).split("\0").slice(0, -1), texts);
});

test("Python reads each text of a copied program as it was", () => {
  const texts = randomTexts(HOSTILE, 500);
  const { text: input } = asPython(runOf({ fleet: { addresses: texts, metadata: [] } }));
  const reader = `import ast, json, sys
assigned = [node.value for node in ast.parse(sys.stdin.buffer.read()).body if isinstance(node, ast.Assign)]
print(json.dumps(ast.literal_eval(assigned[0])))`;
  assert.deepEqual(JSON.parse(execFileSync("python3", ["-c", reader], { input })), texts);
});
