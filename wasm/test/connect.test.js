// The Connect protocol in `allcall/full`, against connect-es's server.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { createClient as createSmallClient } from "allcall";
import { createClient } from "allcall/full";
import { etcdDescriptorSet } from "./support/etcd.js";
import { collect } from "./support/scripts.js";

const set = fromBinary(FileDescriptorSetSchema, etcdDescriptorSet);
set.file[0].service[0].method.find(({ name }) => name === "Range").serverStreaming = true;
const KV = createFileRegistry(set).getService("etcdserverpb.KV");
const service = {
  put({ key }) {
    if (key.length === 0) throw new ConnectError("no key", Code.InvalidArgument);
    return {};
  },
  async *range() {
    yield* [{ count: 1n }, { count: 2n }];
    throw new ConnectError("compacted", Code.OutOfRange);
  },
};
const server = createServer(
  connectNodeAdapter({ grpc: false, grpcWeb: false, routes: (router) => router.service(KV, service) }),
);
await once(server.listen(0, "127.0.0.1"), "listening");
after(() => server.close().closeAllConnections());
const address = `127.0.0.1:${server.address().port}`;

test("a Connect-only server answers unary calls and streams, with their errors", async () => {
  const client = await createClient({ protocol: "connect", descriptorSet: etcdDescriptorSet, bytes: "text" });
  const outcomes = await client.gather({ address, method: "etcdserverpb.KV/Put", request: [{ key: "k" }, {}] });
  assert.deepEqual(
    outcomes.map(({ status, message }) => `${status} ${message}`),
    ["OK ", "INVALID_ARGUMENT no key"],
  );
  const events = await collect(client.streams({ address, method: "etcdserverpb.KV/Range", request: {} }));
  assert.deepEqual(
    events.map((event) => event.response?.count ?? event.status),
    ["1", "2", "OUT_OF_RANGE"],
  );
});

test("gRPC-Web there gets a hint about the protocol, and the small entry says where Connect is", async () => {
  const outcome = await (await createSmallClient()).call({ address, method: "etcdserverpb.KV/Put", request: "" });
  assert.equal(outcome.hint, "chooseProtocol");
  await assert.rejects(createSmallClient({ protocol: "connect" }), /"connect" allcall\/full/);
});
