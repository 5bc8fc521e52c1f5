// protobuf-es: its method descriptors in both entries, and its messages in `allcall/full`. The server is grpcio.
import assert from "node:assert/strict";
import { test } from "node:test";
import { create, createFileRegistry, fromBinary, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { createClient } from "allcall";
import { createClient as createFullClient } from "allcall/full";
import { createClient as createBrowserClient } from "../dist/index.js";
import { behindTraefik } from "./support/servers.js";
import { shopServer } from "./support/shop.js";

const shop = await shopServer();
const [address] = await behindTraefik(shop.address);
const descriptorSet = shop.read("all.binpb");
const { echo, refuse } = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptorSet)).getService(
  "shop.Shop",
).method;

test("a descriptor names the method, encodes a message or its fields, and decodes the reply", async () => {
  for (const [client, to] of [
    [await createClient(), address],
    [await createFullClient(), address],
    [await createBrowserClient({ protobuf: { create, toBinary, fromBinary } }), address],
    [await createClient({ protocol: "grpc" }), shop.address],
  ]) {
    const request = { big: 7n, contact: { case: "pigeon", value: { name: "coo" } } };
    const expected = create(echo.output, request);
    const pending = client.gather({ address: to, method: [echo, refuse], request });
    request.big = 8n;
    const [echoed, refused] = await pending;
    assert.deepEqual(
      [echoed.method, echoed.response, refused.status],
      ["shop.Shop/Echo", expected, "FAILED_PRECONDITION"],
    );

    const calls = [expected, { count: "many" }].map((request) => ({ address: to, method: echo, request }));
    const [whole, unfit] = await client.gather(calls);
    assert.deepEqual([whole.response, unfit.status, unfit.sent], [expected, "INVALID_ARGUMENT", false]);
  }
});

test("outside Node, a descriptor without the library names the option", async () => {
  const { sent, message } = await (await createBrowserClient()).call({ address, method: echo, request: {} });
  assert.ok(!sent && message.includes("protobuf: { create, toBinary, fromBinary }"), message);
});

test("under a method's name, any protobuf-es message reaches the server as it was", async () => {
  const lines = String(shop.read("shop.Shop.base64")).split("\n");
  const messages = lines.map((line) => fromBinary(echo.input, Uint8Array.from(Buffer.from(line, "base64"))));
  const client = await createFullClient({ descriptorSet });
  const decode = (reply) => fromBinary(echo.output, reply);
  assert.deepEqual(
    await client.responses({ address, method: "shop.Shop/Echo", request: messages }, { decode }),
    messages,
  );
});
