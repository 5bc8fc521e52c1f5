// Servers on loopback. Each is stopped after the test file that started it.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
export const ROOT = join(PACKAGE, "..");
const TARGET = process.env.CARGO_TARGET_DIR ?? join(ROOT, "target");
export const COMMAND = join(TARGET, "debug/allcall");

const NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";

const cleanups = [];
process.on("exit", () => {
  for (const cleanup of cleanups.toReversed()) cleanup();
});

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "allcall-npm-"));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Starts a program that does not keep this process alive, and does not outlive it. */
export function start(program, flags, stdio = "ignore", options = {}) {
  const child = spawn(program, flags, { stdio, ...options });
  cleanups.push(() => child.kill());
  child.unref();
  return child;
}

/** Starts a program, and resolves to the first line that it prints. */
export async function firstLine(program, flags, options) {
  const child = start(program, flags, ["pipe", "pipe", "ignore"], options);
  for await (const line of createInterface(child.stdout)) {
    child.stdout.unref();
    child.stdin.unref();
    return line;
  }
  throw new Error(`${program} printed nothing`);
}

/** Resolves to the first truthy result of `probe`. */
export async function eventually(probe) {
  for (let tries = 0; tries < 1200; tries++) {
    const result = await probe();
    if (result) return result;
    await sleep(25);
  }
  throw new Error(`never came true: ${probe}`);
}

export async function deadAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `http://127.0.0.1:${port}`;
}

/** The server whose requests are scripts; see tests/conformance. */
export function scriptedServer() {
  return firstLine(join(TARGET, "debug/scripted-server"), []);
}

/** Scripted servers on HTTP/1.1, and on HTTP/2 with a certificate that nobody trusts. */
export async function scriptedServers(profile) {
  const [certificate, key] = ["certificate.pem", "key.pem"].map((name) => join(temporaryFolder(), name));
  const request = `${NEW_CERTIFICATE} -subj /CN=localhost`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", certificate], { stdio: "ignore" });
  const [http1, , http2] = (await firstLine(join(TARGET, profile, "scripted-server"), [certificate, key])).split(" ");
  return { http1, http2 };
}

/** Five addresses: three healthy members, a slow one and one that is down. */
export async function demoFleet() {
  return (await firstLine(COMMAND, ["demo", "--serve", "--port", "0"])).split(",");
}

/**
 * Real traefik with its gRPC-Web middleware, in front of gRPC servers. Resolves to an address for
 * each, once they all answer through it.
 */
export async function behindTraefik(...servers) {
  const proxies = await Promise.all(servers.map(deadAddress));
  const each = (entry) => Object.fromEntries(servers.map((server, at) => [`s${at}`, entry(`s${at}`, server)]));
  const http = {
    routers: each((name) => ({
      entryPoints: [name],
      rule: "PathPrefix(`/`)",
      middlewares: ["web", "te"],
      service: name,
    })),
    services: each((_, server) => ({ loadBalancer: { servers: [{ url: server.replace("http", "h2c") }] } })),
    // grpcio refuses a request without `te`.
    middlewares: {
      web: { grpcWeb: { allowOrigins: ["*"] } },
      te: { headers: { customRequestHeaders: { te: "trailers" } } },
    },
  };
  const routes = join(temporaryFolder(), "routes.yml");
  writeFileSync(routes, JSON.stringify({ http }));
  start("traefik", [
    ...["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", `--providers.file.filename=${routes}`],
    ...proxies.map((proxy, at) => `--entryPoints.s${at}.address=${new URL(proxy).host}`),
  ]);
  for (const proxy of proxies) await answering(`${proxy}/grpc.health.v1.Health/Check`);
  return proxies;
}

/** Resolves once a gRPC-Web call to this URL gets through, whatever its status. */
export async function answering(url) {
  const call = { method: "POST", headers: { "content-type": "application/grpc-web+proto" }, body: new Uint8Array(5) };
  await eventually(async () => (await fetch(url, call).catch(() => undefined))?.ok);
}

/** Resolves once a real etcd answers at `url`. */
async function startEtcd(url, flags = []) {
  const [peer, metrics] = await Promise.all([deadAddress(), deadAddress()]);
  start("etcd", [
    ...["--data-dir", temporaryFolder(), "--listen-client-urls", url, "--advertise-client-urls", url],
    ...["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", `default=${peer}`],
    ...["--listen-metrics-urls", metrics, ...flags],
  ]);
  await eventually(async () => (await fetch(`${metrics}/health`).catch(() => undefined))?.ok);
}

/** A real etcd behind traefik. */
export async function etcdBehindTraefik() {
  const etcd = await deadAddress();
  await startEtcd(etcd);
  return (await behindTraefik(etcd))[0];
}

/** A real etcd that needs a client certificate. `ca.pem`, `client.pem` and `client.key` are written to `folder`. */
export async function etcdWithMutualTls(folder) {
  const signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
  for (const [name, more] of Object.entries({ ca: "", server: signed, client: signed })) {
    const words = `${NEW_CERTIFICATE} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`;
    execFileSync("openssl", words.trim().split(" "), { cwd: folder, stdio: "ignore" });
  }
  const { host } = new URL(await deadAddress());
  const files = { "cert-file": "server.pem", "key-file": "server.key", "trusted-ca-file": "ca.pem" };
  const flags = Object.entries(files).map(([flag, name]) => `--${flag}=${join(folder, name)}`);
  await startEtcd(`https://${host}`, ["--client-cert-auth", ...flags]);
  return host;
}

/** Temporal's development server, once it has the namespace `default`. */
export async function temporalServer() {
  const [grpc, http, metrics] = (await Promise.all([1, 2, 3].map(deadAddress))).map((url) => new URL(url));
  const flags = [
    ...["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--disable-config-file"],
    ...["--port", grpc.port, "--http-port", http.port, "--metrics-port", metrics.port],
    ...["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
  ];
  start("temporal", flags, "ignore", { env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: "1" } });
  await eventually(async () => (await fetch(`${http}api/v1/namespaces/default`).catch(() => undefined))?.ok);
  return grpc.host;
}

/** The Python of one of the groups of tests/tools. */
export function pythonWith(group) {
  const script = `set -e; tools=$("$0" ${group}); eval "$tools"; printf %s "$${group.toUpperCase()}_PYTHON"`;
  return execFileSync("bash", ["-c", script, join(ROOT, "tests/tools")], { encoding: "utf8" });
}

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

/** Serves a folder as a plain web server would. `/` is an empty page, unless the folder has one. */
export async function staticSite(folder) {
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    const file = join(folder, pathname === "/" ? "index.html" : pathname);
    response.setHeader("content-type", TYPES[extname(file)] ?? "application/octet-stream");
    try {
      response.end(readFileSync(file));
    } catch {
      response.writeHead(pathname === "/" ? 200 : 404).end("<!doctype html>");
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
