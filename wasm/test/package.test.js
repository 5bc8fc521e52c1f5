// The packed tarball, installed in an empty folder.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import * as vite7 from "vite7";
import { launchChromium } from "./support/browser.js";
import { etcdDescriptorSet } from "./support/etcd.js";
import { etcdBehindTraefik, PACKAGE, scriptedServer, staticSite, temporaryFolder } from "./support/servers.js";

/** Bytes after `gzip -9`. */
const BUDGETS = { "small.wasm": 70_000, "full.wasm": 1_600_000 };
const GREETINGS = ["hi", "hi", "hi", "hi"];

const folder = temporaryFolder();
const run = async (program, ...flags) =>
  (await promisify(execFile)(program, flags, { cwd: folder, timeout: 60_000 })).stdout;
const installed = (path) => readFileSync(join(folder, "node_modules/allcall", path));

const { version } = JSON.parse(readFileSync(join(PACKAGE, "package.json")));
writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
await run("npm", "install", "--offline", "--no-audit", join(PACKAGE, `allcall-${version}.tgz`));
cpSync(join(PACKAGE, "node_modules/@bufbuild/protobuf"), join(folder, "node_modules/@bufbuild/protobuf"), {
  recursive: true,
});
cpSync(join(PACKAGE, "test/pages"), folder, { recursive: true });

const [address, browser] = await Promise.all([scriptedServer(), launchChromium()]);
after(() => browser.close());

async function openApplication(url) {
  const page = await browser.newPage();
  await page.goto(url);
  await page.waitForFunction(() => globalThis.application);
  assert.deepEqual(await page.evaluate((to) => globalThis.application.run(to), address), GREETINGS);
  assert.deepEqual(await page.evaluate((to) => globalThis.application.runInWorker(to), address), GREETINGS);
  return page;
}

test("it has its licence and README, the workspace's version, and no dependencies", () => {
  assert.match(String(installed("LICENSE")), /Apache License/);
  assert.match(String(installed("THIRD-PARTY-NOTICES.txt")), /^wasm-bindgen [\d.]+: LICENSE-MIT$/m);
  assert.match(String(installed("README.md")).slice(0, 400), /gRPC-Web/);
  assert.equal(JSON.parse(installed("package.json")).dependencies, undefined);
  assert.ok(readFileSync(join(PACKAGE, "../Cargo.toml"), "utf8").includes(`\nversion = "${version}"`));
});

test("it holds only the built package, and each entry exports only what is documented", async () => {
  const files = ["LICENSE", "README.md", "THIRD-PARTY-NOTICES.txt", "dist", "package.json"];
  assert.deepEqual(readdirSync(join(folder, "node_modules/allcall")), files);
  const script = `for (const entry of ["allcall", "allcall/full"]) console.log(...Object.keys(await import(entry)))`;
  assert.equal(
    await run(process.execPath, "--input-type=module", "--eval", script),
    "StatusError createClient\n".repeat(2),
  );
});

for (const [file, budget] of Object.entries(BUDGETS)) {
  test(`${file} is within its budget`, (context) => {
    const size = gzipSync(installed(`dist/${file}`), { level: 9 }).length;
    context.diagnostic(`${file}: ${size} bytes gzipped`);
    assert.ok(size <= budget, `${size} bytes is over ${budget}`);
  });
}

test("its types check under tsc --strict", async () => {
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "types.ts"];
  assert.equal(await run(join(PACKAGE, "node_modules/.bin/tsc"), ...flags).catch((error) => error.stdout), "");
});

test("its types check without the DOM library, with Node's types and with none", async () => {
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--lib", "es2022", "types-without-dom.ts"];
  for (const more of [[], ["--typeRoots", join(PACKAGE, "node_modules/@types"), "--types", "node"]])
    assert.equal(
      await run(join(PACKAGE, "node_modules/.bin/tsc"), ...flags, ...more).catch((error) => error.stdout),
      "",
    );
});

test("programs written against release 0.1.0 still compile", async () => {
  cpSync(join(PACKAGE, "test/released"), join(folder, "released"), { recursive: true });
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "released/full.ts"];
  assert.equal(await run(join(PACKAGE, "node_modules/.bin/tsc"), ...flags).catch((error) => error.stdout), "");
});

test("it has every path, export and method of release 0.1.0", async () => {
  const script = `
    import { readFileSync } from "node:fs";
    const found = [];
    for (const entry of ["allcall", "allcall/full"]) {
      const exports = await import(entry);
      const all = { ...exports, ...(await exports.createClient()) };
      found.push(...Object.keys(all).map((name) => [entry, name, typeof all[name]].join(" ")));
    }
    for (const file of ["small.wasm", "full.wasm", "package.json"]) readFileSync(new URL(import.meta.resolve("allcall/" + file)));
    console.log(JSON.stringify(found));`;
  const found = JSON.parse(await run(process.execPath, "--input-type=module", "--eval", script));
  const shared = ["StatusError", "createClient", "call", "gather", "responses", "scatter", "streams"];
  const full = [...shared, "methods", "rowEncoder", "graphBuilder", "loadGraph", "run"];
  for (const name of shared) assert.ok(found.includes(`allcall ${name} function`), name);
  for (const name of full) assert.ok(found.includes(`allcall/full ${name} function`), name);
});

test("Node runs a batch, leaves another early, and exits by itself", async () => {
  const script = `
    import { createClient } from "allcall";
    import { run } from "./batch.js";
    const batch = { address: "${address}", method: "a.B/C", request: ["hang", "message x\\nok"] };
    for await (const _ of (await createClient()).scatter(batch, { timeoutMs: 3_600_000 })) break;
    console.log(JSON.stringify(await run("${address}")));`;
  assert.deepEqual(JSON.parse(await run(process.execPath, "--input-type=module", "--eval", script)), GREETINGS);
});

test("a plain module script and a plain worker need no bundler", async () => {
  const source = readFileSync(join(folder, "batch.js"), "utf8");
  const plain = source.replace('"allcall"', '"./allcall/index.js"').replace('"allcall/full"', '"./allcall/full.js"');
  const site = temporaryFolder();
  cpSync(join(PACKAGE, "test/pages"), site, { recursive: true });
  cpSync(join(folder, "node_modules/allcall/dist"), join(site, "allcall"), { recursive: true });
  writeFileSync(join(site, "batch.js"), plain);
  writeFileSync(join(site, "etcd.js"), "export const writeAndRead = undefined;");
  await openApplication(await staticSite(site));
});

for (const { version, createServer } of [vite7, vite]) {
  test(`the development server of Vite ${version} needs no configuration`, async (context) => {
    const server = await createServer({
      root: folder,
      logLevel: "error",
      server: { host: "127.0.0.1", port: 0 },
      optimizeDeps: { force: true },
    });
    context.after(() => server.close());
    await openApplication((await server.listen()).resolvedUrls.local[0]);
  });
}

test("a Vite build needs none either, and its page reads and writes etcd on another origin", async () => {
  const [etcd] = await Promise.all([etcdBehindTraefik(), vite.build({ root: folder, logLevel: "error" })]);
  const page = await openApplication(await staticSite(join(folder, "dist")));
  assert.equal(readdirSync(join(folder, "dist/assets")).filter((name) => name.endsWith(".wasm")).length, 2);
  const keys = Array.from({ length: 50 }, (_, number) => `key ${number} ü`);
  const inPage = ([to, set, keys]) => globalThis.application.writeAndRead(to, Uint8Array.from(set), keys);
  const { typed, plain, refused } = await page.evaluate(inPage, [etcd, [...etcdDescriptorSet], keys]);
  assert.deepEqual(
    typed,
    keys.map((key) => `typed ${key}`),
  );
  assert.deepEqual(
    plain,
    keys.map((key) => `plain ${key}`),
  );
  assert.deepEqual([refused.status, refused.message], ["INVALID_ARGUMENT", "etcdserver: key is not provided"]);
});

test("a project without protobuf-es bundles it, and gets nothing that is for Node", async () => {
  const bare = temporaryFolder();
  cpSync(join(folder, "node_modules/allcall"), join(bare, "node_modules/allcall"), { recursive: true });
  cpSync(join(PACKAGE, "test/pages"), bare, { recursive: true });
  writeFileSync(join(bare, "etcd.js"), "export const writeAndRead = undefined;");
  for (const { build } of [vite7, vite]) {
    await build({ root: bare, logLevel: "error" });
    await openApplication(await staticSite(join(bare, "dist")));
    for (const name of readdirSync(join(bare, "dist/assets")))
      assert.doesNotMatch(
        name + readFileSync(join(bare, "dist/assets", name), "latin1"),
        /^node|http2|connectionBackoffMs/,
        name,
      );
  }
});
