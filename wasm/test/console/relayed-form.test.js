// What the form does only under `allcall ui`.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  field,
  open,
  openForEachTest,
  page,
  relayedConsole,
  run,
  screenshots,
  staticConsole,
} from "../support/console.js";
import { commandRows, copied, pythonCalls } from "../support/copying.js";
import { choose, pick, request, says, setAddresses, text, unfoldMore } from "../support/form.js";
import { downloadedRows } from "../support/results.js";
import { deadAddress, demoFleet, firstLine, pythonWith, temporalServer, temporaryFolder } from "../support/servers.js";

await openForEachTest();

const WORDS = `syntax = "proto3"; package test; message Word { string text = 1; }
  service Words { rpc Headers(Word) returns (Word); rpc Join(stream Word) returns (Word); rpc Shout(stream Word) returns (stream Word); }`;

// A short `Word` is two bytes and then its text.
const SERVER = `
import grpc, sys
from concurrent import futures
word = lambda text: bytes([10, len(text)]) + text
headers = lambda _, context: word(" ".join(v for k, v in sorted(context.invocation_metadata()) if k != "user-agent").encode())
server = grpc.server(futures.ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("test.Words", {
    "Headers": grpc.unary_unary_rpc_method_handler(headers),
    "Join": grpc.stream_unary_rpc_method_handler(lambda words, _: word(b"+".join(one[2:] for one in words))),
    "Shout": grpc.stream_stream_rpc_method_handler(lambda words, _: (word(one[2:].upper()) for one in words)),
})])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(f"127.0.0.1:{port}", flush=True)
sys.stdin.read()
`;

const folder = temporaryFolder();
const proto = join(folder, "it's words.proto");
writeFileSync(proto, WORDS);
const [address, other] = [await firstLine(pythonWith("grpcio"), ["-c", SERVER]), await deadAddress()];
const url = await relayedConsole(
  address,
  "--allow",
  other,
  "--proto",
  proto,
  "-H",
  "x-secret: hunter2",
  "--retries",
  "2",
);
const texts = (rows) => rows.flatMap((row) => row.response?.text ?? []);

test("it names the command line's schema files and the addresses that may be called, before Run", async () => {
  await open(url);
  assert.deepEqual(await page.locator("#schema-files li").allTextContents(), [proto]);
  assert.equal(await field("Retries").getAttribute("placeholder"), "2");
  await page.getByText("This page may call 2 addresses").click();
  assert.deepEqual(await page.locator("#allowed-list li").allTextContents(), [address, other]);
  await setAddresses(address, `${other}/`, `https://${address}`);
  await says("#not-allowed", new RegExp(`^Not allowed: https://${address}\\. Start .* --allow`));
  await screenshots("form-relay");
});

test("a cookie is sent, and the copies carry the command line's flags but not its secrets", async () => {
  await open(url);
  await unfoldMore();
  await field("Headers").fill("cookie: a=1");
  await field("Retries").fill("1");
  await run();
  assert.deepEqual(texts(await downloadedRows()), ["a=1 hunter2"]);

  const [command, program] = [await copied("Copy as command"), await copied("Copy as Python")];
  assert.doesNotMatch(command + program, /hunter2|a=1/);
  const variables = { UI_HEADER: "x-secret: other", HEADER_COOKIE: "b=2" };
  assert.deepEqual(texts(commandRows(command, folder, variables)), ["b=2 other"]);
  const keywords = { proto: [proto], header: ["x-secret: other", "cookie: b=2"], retries: 1 };
  assert.deepEqual(pythonCalls(program, folder, variables)[0], ["Client", [], keywords]);
});

test("typed messages, or the rows of a file, are one stream for a method that takes one", async () => {
  await open(url);
  await field("Method").selectOption("test.Words/Join");
  await run(/^Done: 1 of 1/);
  await field("Request").fill('{"text": "a"}\n{"text": "b"}');
  await run(/^Done: 1 of 1/);
  assert.deepEqual(texts(await downloadedRows()), ["a+b"]);
  assert.deepEqual(texts(commandRows(await copied("Copy as command"), folder, { UI_HEADER: "a: 1" })), ["a+b"]);
  const [, [, [, , requests]]] = pythonCalls(await copied("Copy as Python"), folder, { UI_HEADER: "a: 1" });
  assert.deepEqual(requests, { stream: [{ text: "a" }, { text: "b" }] });

  await choose("test.Words/Shout");
  await pick("rows-file", { "words.csv": "text\nc\nd\n" });
  await run(/^Done: 1 of 1/);
  assert.deepEqual(texts(await downloadedRows()), ["C", "D"]);
});

test("the static page says why it cannot send a stream of requests", async () => {
  await open(await staticConsole());
  await pick("schema-file", { "words.proto": WORDS });
  await choose("test.Words/Join");
  await field("Request").fill("{}\n{}");
  await run(/^Failed/);
  assert.match(await text("#batch-problem"), /^gRPC-Web carries one request in a call.*allcall ui/);
});

test("Expect fails the calls whose replies do not meet it", async () => {
  const [first, second] = await demoFleet();
  await open(await relayedConsole(`${first},${second}`));
  await field("Expect").fill('.name == "bob"');
  await run();
  assert.deepEqual(
    (await downloadedRows()).map((row) => row.status),
    ["FAILED_PRECONDITION", "OK"],
  );
});

test("among the methods of a real Temporal, one is found by its words, and its form makes a call", async () => {
  await open(await relayedConsole(await temporalServer()));
  await field("Find a method").fill("/start workflowexec");
  assert.equal(
    await field("Method").inputValue(),
    "temporal.api.workflowservice.v1.WorkflowService/StartWorkflowExecution",
  );
  await field("Field workflow_id").waitFor();
  await field("Request").fill("{}");
  for (const path of ["workflow_type", "task_queue"])
    await page.locator(`details[data-path="${path}"] > summary`).click();
  const values = { namespace: "default", workflow_id: "w", "workflow_type.name": "t", "task_queue.name": "q" };
  for (const [path, value] of Object.entries(values)) await field(`Field ${path}`).fill(value);
  await field("Find a field").fill("run timeout");
  await field("Field workflow_run_timeout").fill("60s");
  await run(/^Done: 1 of 1/);
  assert.equal((await downloadedRows())[0].response.started, true);
  assert.equal(JSON.parse(await request()).workflowRunTimeout, "60s");
  await field("Find a field").fill("");
  await screenshots("form-temporal");
});
