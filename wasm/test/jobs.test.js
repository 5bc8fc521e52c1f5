// Jobs from files, in `allcall/full`.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "allcall/full";
import { collect } from "./support/scripts.js";
import { behindTraefik, COMMAND, demoFleet, temporaryFolder } from "./support/servers.js";
import { inWordsOf, ROW_CASES, shopServer } from "./support/shop.js";

const [shop, fleet] = await Promise.all([shopServer(), demoFleet()]);
const [address] = await behindTraefik(shop.address);
const client = await createClient({ descriptorSet: shop.read("all.binpb") });
const reflecting = await createClient();
const echo = { address, method: "shop.Shop/Echo" };

test("each case for rows gives the rows, notes and error that the command gives", async () => {
  for (const one of ROW_CASES) {
    const got = { rows: [], notes: [], error: undefined };
    let job;
    try {
      job = await client.job({ ...echo, name: one.file, requests: Buffer.from(one.text) }, one.options);
      for await (const row of job) got.rows.push(row.ok ? row.response : row.sent || row.message);
    } catch (error) {
      got.error = error.message;
    }
    got.notes = job?.notes.map(({ message }) => message) ?? [];
    assert.deepEqual(inWordsOf(one, got), { rows: one.rows, notes: one.notes ?? [], error: one.error }, one.name);
    assert.equal(job?.ok ?? false, !one.error && one.rows.every((row) => typeof row !== "string"), one.name);
  }
});

test("its JSON Lines and its CSV are those that the command writes", async () => {
  const folder = temporaryFolder();
  const text = "example_field,count\n=1+1,1\nb,many\n";
  writeFileSync(join(folder, "in.csv"), text);
  writeFileSync(join(folder, "all.binpb"), shop.read("all.binpb"));
  const timeless = (lines) => lines.replace(/\d+\.\d{3}\b/g, "TIME").replaceAll(address, shop.address);
  for (const [options, flags] of [
    [{}, ["--format", "jsonl"]],
    [{ csv: true, copyInput: true }, ["--format", "csv", "--copy-input"]],
    [{ csv: true, formulaGuard: false }, ["--format", "csv", "--no-formula-guard"]],
  ]) {
    const job = await client.job({ ...echo, name: "in.csv", requests: text }, options);
    const written = job.csvHeader + (await collect(job)).map((row) => row.csv ?? row.jsonl).join("");
    const call = ["call", shop.address, echo.method, "--protoset", "all.binpb", "--requests", "in.csv", ...flags];
    assert.equal(timeless(written), timeless(spawnSync(COMMAND, call, { cwd: folder, encoding: "utf8" }).stdout));
  }
});

test("the notes and the number of calls are known before any call, and hints are worded as options", async () => {
  let sent = 0;
  const counting = await createClient({
    descriptorSet: shop.read("all.binpb"),
    fetch: (...call) => ++sent && fetch(...call),
  });
  const requests = `example_field\n${"a\n".repeat(1000)}""\nb\n`;
  const job = await counting.job(
    { ...echo, address: [address, fleet[0]], requests },
    { format: "csv", cross: true, repeat: 2 },
  );
  assert.deepEqual([job.calls, sent, job.notes.length], [4004, 0, 1]);
  const [{ hint, problem, message, isWarning }] = job.notes;
  assert.deepEqual([hint, message, isWarning], ["sendAllRows", `${problem}; allRows: true sends every row`, true]);
  await job.return();

  const remedies = { chooseDateOrder: "ask the sender" };
  const [row] = await collect(
    await client.job({ ...echo, requests: "time\n01/02/2030 10:00Z" }, { format: "csv", remedies }),
  );
  assert.deepEqual([row.hint, JSON.parse(row.jsonl).message], ["chooseDateOrder", `${row.problem}; ask the sender`]);
});

test("bytes are read in their encoding, and text is already text", async () => {
  const read = async (requests, options) =>
    (await collect(await client.job({ ...echo, name: "in.csv", requests }, options)))[0].response.exampleField;
  const text = "example_field\ncafé\n";
  assert.equal(await read(Buffer.from(`\uFEFF${text}`, "utf16le")), "café");
  assert.equal(await read(Buffer.from(text, "latin1"), { encoding: "windows-1252" }), "café");
  assert.equal(await read(Buffer.from("example_field\n\x92\x83\n", "latin1"), { encoding: "cp932" }), "茶");
  assert.equal(await read(Buffer.from("example_field\n\x80\x92\n", "latin1"), { encoding: "latin-1" }), "€’");
  assert.equal(await read(text, { encoding: "windows-1252" }), "café");
  await assert.rejects(read(Buffer.from(text, "latin1")), {
    hint: "giveEncoding",
    message: /encoding: "windows-1252"/,
  });
  await assert.rejects(read(Buffer.from(text), { encoding: "klingon" }), /give an encoding such as/);
});

test("a file of calls gives each its own address and method, and streams get a row for each message", async () => {
  const calls = [
    { address: fleet[1], method: "demo.Fleet/Status" },
    { method: "demo.Logs/Tail", request: { lines: 2 } },
  ];
  const job = await reflecting.job({ address: fleet[0], calls: JSON.stringify(calls) });
  const rows = (await collect(job)).sort((a, b) => a.index - b.index);
  assert.deepEqual(
    rows.map((row) => row.seq ?? row.response?.name ?? row.status),
    ["bob", 0, 1, "OK"],
  );
  assert.ok(job.ok);
});

test("a signal stops a job and every call keeps its row, and `return` ends one whose `next` is waiting", async () => {
  const controller = new AbortController();
  const endless = { address: fleet[0], method: "demo.Logs/Tail", requests: "{} {}" };
  const job = await reflecting.job(endless, { signal: controller.signal });
  const endings = [];
  for await (const row of job) "seq" in row ? controller.abort() : endings.push(row.status);
  assert.deepEqual([endings, job.stopped, job.ok], [["CANCELLED", "CANCELLED"], "cancelled", false]);
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);

  const stuck = await createClient({ descriptorSet: shop.read("all.binpb"), fetch: () => new Promise(() => {}) });
  const waiting = await stuck.job({ ...echo, requests: "{}" }, { timeoutMs: 0 });
  const next = waiting.next();
  await waiting.return();
  await next;
  assert.deepEqual([(await waiting.next()).done, waiting.ok], [true, false]);
});

test("a job that no call could survive is refused with its cause", async () => {
  for (const [input, options, message] of [
    [echo, {}, /either `requests` or `calls`/],
    [{ requests: "{}" }, {}, /needs `address` and `method`/],
    [{ ...echo, requests: [{}] }, {}, /`requests` must be a Uint8Array or a string/],
    [{ ...echo, requests: "{}" }, { repeat: Infinity }, /`repeat` must be/],
    [{ ...echo, method: "shop.Shop/Eco", requests: "{}" }, {}, /did you mean `Echo`/],
    [{ ...echo, address: [address, address], requests: "{} {} {}" }, {}, /2 addresses but 3 requests; cross: true/],
  ])
    await assert.rejects(client.job(input, options), { status: "INVALID_ARGUMENT", message });
});
