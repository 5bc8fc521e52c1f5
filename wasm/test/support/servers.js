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
const TARGET = process.env.CARGO_TARGET_DIR ?? join(PACKAGE, "../target");
export const COMMAND = join(TARGET, "debug/allcall");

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
export function start(program, flags, stdio = "ignore") {
  const child = spawn(program, flags, { stdio });
  cleanups.push(() => child.kill());
  child.unref();
  return child;
}

/** Starts a program, and resolves to the first line that it prints. */
export async function firstLine(program, flags) {
  const child = start(program, flags, ["pipe", "pipe", "ignore"]);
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
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", certificate], { stdio: "ignore" });
  const [http1, , http2] = (await firstLine(join(TARGET, profile, "scripted-server"), [certificate, key])).split(" ");
  return { http1, http2 };
}

/** Five addresses: three healthy members, a slow one and one that is down. */
export async function demoFleet() {
  return (await firstLine(COMMAND, ["demo", "--serve", "--port", "0"])).split(",");
}

/** A real etcd behind traefik's gRPC-Web middleware. */
export async function etcdBehindTraefik() {
  const folder = temporaryFolder();
  const [etcd, peer, proxy] = await Promise.all([deadAddress(), deadAddress(), deadAddress()]);
  start("etcd", [
    ...["--data-dir", join(folder, "data"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd],
    ...["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", `default=${peer}`],
  ]);
  const http = {
    routers: { etcd: { rule: "PathPrefix(`/`)", middlewares: ["web"], service: "etcd" } },
    middlewares: { web: { grpcWeb: { allowOrigins: ["*"] } } },
    services: { etcd: { loadBalancer: { servers: [{ url: etcd.replace("http", "h2c") }] } } },
  };
  writeFileSync(join(folder, "routes.yml"), JSON.stringify({ http }));
  start("traefik", [
    ...["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"],
    `--entryPoints.web.address=${new URL(proxy).host}`,
    `--providers.file.filename=${join(folder, "routes.yml")}`,
  ]);
  const answer = (url, init) => fetch(url, init).catch(() => undefined);
  const headers = { "content-type": "application/grpc-web+proto" };
  const check = { method: "POST", headers, body: new Uint8Array(5) };
  await eventually(async () => (await answer(`${etcd}/health`))?.ok);
  await eventually(async () => (await answer(`${proxy}/grpc.health.v1.Health/Check`, check))?.ok);
  return proxy;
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
