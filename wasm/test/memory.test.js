import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "allcall";
import init from "../dist/glue/small.js";

const REPLY = Buffer.from("\0\0\0\0\x02hi\x80\0\0\0\x10grpc-status: 0\r\n", "latin1");
const answer = async () => new Response(REPLY, { headers: { "content-type": "application/grpc-web" } });
const client = await createClient({ fetch: answer });
const { memory } = await init();

function* endless() {
  for (;;) yield { address: "localhost:1", method: "a.B/C", request: new Uint8Array(1000) };
}

test("batches that are left early give all their memory back", async () => {
  async function leaveEarly(times) {
    for (let round = 0; round < times; round++) {
      for (const start of [client.scatter, client.streams]) {
        for await (const _ of start(endless(), { window: 50, concurrency: 2 })) break;
      }
    }
    return memory.buffer.byteLength;
  }
  const settled = await leaveEarly(50);
  assert.equal(await leaveEarly(300), settled);
});
