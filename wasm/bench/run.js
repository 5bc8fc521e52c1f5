// Times a batch in Chromium beside connect-es and bare fetch, and watches the WebAssembly memory.
//
//     npm run build && npm run bench -- [--calls 1000] [--rounds 15] [--memory-calls 100000] [--debug-server]
//
// With --debug-server it uses the server that the tests have built, which shows only that the benchmark works.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { build } from "vite";
import { QUIET_FLAGS } from "../test/support/browser.js";
import { PACKAGE, scriptedServers, staticSite, temporaryFolder } from "../test/support/servers.js";

const { values: flags } = parseArgs({
  options: {
    calls: { type: "string", default: "1000" },
    rounds: { type: "string", default: "15" },
    "memory-calls": { type: "string", default: "100000" },
    "debug-server": { type: "boolean", default: false },
  },
});

// A slow server would hide the differences between the clients.
const profile = flags["debug-server"] ? "debug" : "release";
if (profile === "release")
  execFileSync("cargo", ["build", "--release", "--package", "allcall-conformance"], { cwd: PACKAGE, stdio: "inherit" });
const outDir = temporaryFolder();
await build({ root: join(PACKAGE, "bench"), logLevel: "error", build: { outDir } });

const reports = createServer(async (request, response) => {
  const line = await text(request);
  if (line !== "") console.log(line);
  response.end();
  if (request.url === "/line") return;
  process.exitCode = request.url === "/done" ? 0 : 1;
  browser.kill();
});
await once(reports.listen(0, "127.0.0.1").unref(), "listening");

const plan = {
  ...(await scriptedServers(profile)),
  reportTo: `http://127.0.0.1:${reports.address().port}`,
  calls: Number(flags.calls),
  rounds: Number(flags.rounds),
  memoryCalls: Number(flags["memory-calls"]),
};
const url = `${await staticSite(outDir)}/?${new URLSearchParams({ plan: JSON.stringify(plan) })}`;

// Playwright would watch each request, which costs more than the request does.
const browserFlags = [...QUIET_FLAGS, "--headless", "--no-first-run", "--ignore-certificate-errors"];
if (process.getuid?.() === 0) browserFlags.push("--no-sandbox");
const browser = spawn("chromium", [...browserFlags, `--user-data-dir=${temporaryFolder()}`, url], {
  stdio: ["ignore", "ignore", "pipe"],
  timeout: 20 * 60_000,
});
// The pipe closes once the browser's children have ended too, so none still writes to the folder that is then removed.
browser.stderr.resume();
await once(browser, "close");
process.exit(process.exitCode ?? 1);
