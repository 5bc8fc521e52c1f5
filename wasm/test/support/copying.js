// Runs the text that the console copies.
import { execFileSync, spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { button, page } from "./console.js";
import { says } from "./form.js";
import { COMMAND, ROOT } from "./servers.js";

/** Presses a button, and gives what it put on the clipboard. */
export async function copied(name) {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(name).click();
  await says("#copy-state", /^Copied/);
  return page.evaluate(() => navigator.clipboard.readText());
}

/** The JSON Lines that a command prints under bash. */
export function commandRows(command, cwd, variables = {}) {
  const env = { PATH: `${dirname(COMMAND)}:${process.env.PATH}`, ...variables };
  const { stdout } = spawnSync("bash", ["-c", command], { cwd, env, encoding: "utf8", timeout: 60_000 });
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** Stands in for the package and for Polars. The package's own lists of keywords check each call. */
const RECORDER = `
import json, runpy, sys, types
options = runpy.run_path(sys.argv[1])
calls = []

def recorded(name, known, result):
    def call(*arguments, **keywords):
        options["check_names"](keywords, options[known], name)
        options["keywords"](keywords)
        calls.append([name, arguments, keywords])
        return result
    return call

client = types.SimpleNamespace(**{name: recorded(name, "BatchOptions", []) for name in ("scatter", "streams")})
sys.modules["allcall"] = types.SimpleNamespace(
    Client=recorded("Client", "ClientOptions", client),
    Map=recorded("Map", "MapOptions", lambda table: table),
    RequestStream=lambda requests: {"stream": requests},
)
sys.modules["polars"] = types.SimpleNamespace(read_csv=lambda *_, **__: None)
exec(compile(sys.stdin.buffer.read(), "copied", "exec"), {"print": lambda _: None})
exact = lambda digits: digits if len(digits) > 15 else int(digits)
print(json.dumps(json.loads(json.dumps(calls), parse_int=exact)))
`;

/** Each call that a program makes of the package, as its name, arguments and keywords. A long integer is a string. */
export function pythonCalls(program, cwd, variables = {}) {
  const words = ["-c", RECORDER, join(ROOT, "native/python/allcall/_options.py")];
  return JSON.parse(execFileSync("python3", words, { cwd, input: program, env: { ...process.env, ...variables } }));
}
