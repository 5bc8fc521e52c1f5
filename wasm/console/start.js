// Starts the demo fleet and serves the static console beside it, on loopback, until it is interrupted.
import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const { values: flags } = parseArgs({
  options: {
    port: { type: "string", default: "7700" },
    "fleet-port": { type: "string", default: "0" },
    command: { type: "string" },
  },
});

/** Resolves to the fleet's addresses, as a comma list. The fleet ends with this process. */
async function startFleet() {
  const [program, ...before] = flags.command ? [flags.command] : ["cargo", "run", "--package", "allcall-cli", "--"];
  const fleet = spawn(program, [...before, "demo", "--serve", "--port", flags["fleet-port"]], {
    cwd: flags.command ? undefined : here("."),
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => fleet.kill());
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
  for await (const addresses of createInterface(fleet.stdout)) return addresses;
  throw new Error("the demo fleet did not start");
}

if (!existsSync(here("dist/index.html")) || !existsSync(here("../node_modules/vite"))) {
  execFileSync(here("../scripts/build-console"), { stdio: "inherit" });
}
const session = JSON.stringify({ addresses: (await startFleet()).split(","), isDemo: true });

/** Gives the page the fleet's addresses. */
const demoSession = {
  name: "demo-session",
  configurePreviewServer(server) {
    server.middlewares.use("/session.json", (_, response) => response.end(session));
  },
};

// Vite may have been installed a moment ago.
const { preview } = await import("vite");
const server = await preview({
  root: here("."),
  preview: { host: "127.0.0.1", port: Number(flags.port) },
  plugins: [demoSession],
  logLevel: "warn",
});
console.log(`The console is at ${server.resolvedUrls.local[0]}`);
