// A service with versions, pages and bulk calls, served by connect-es. Each server keeps a log of its calls.
import { once } from "node:events";
import { createServer } from "node:http";
import * as http2 from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { create, createFileRegistry, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema, FieldDescriptorProto_Type as Type } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";

const REPEATED = 3;

/** A message whose fields are `name: type`, or `name: [type]` for a list. */
const message = (name, fields) => ({
  name,
  field: Object.entries(fields).map(([field, type], at) => ({
    name: field,
    jsonName: field.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
    number: at + 1,
    type: [type].flat()[0],
    label: Array.isArray(type) ? REPEATED : 1,
  })),
});

const METHODS = {
  Status: [{}, { version: Type.STRING, errors: Type.INT32 }],
  Restart: [{ millis: Type.INT32 }, {}],
  List: [
    { page_token: Type.STRING, size: Type.INT32 },
    { titles: [Type.STRING], next_page_token: Type.STRING },
  ],
  Scan: [
    { from: Type.INT32, size: Type.INT32 },
    { titles: [Type.STRING], more: Type.BOOL, last: Type.INT32 },
  ],
  Scale: [{ values: [Type.DOUBLE], factor: Type.DOUBLE }, { values: [Type.DOUBLE] }],
  Sum: [{ size: Type.INT32 }, { sum: Type.INT32, messages: Type.INT32 }],
};

const set = create(FileDescriptorSetSchema, {
  file: [
    {
      name: "library.proto",
      package: "test",
      syntax: "proto3",
      messageType: Object.entries(METHODS).flatMap(([name, [request, reply]]) => [
        message(`${name}Request`, request),
        message(`${name}Reply`, reply),
      ]),
      service: [
        {
          name: "Library",
          method: Object.keys(METHODS).map((name) => ({
            name,
            inputType: `.test.${name}Request`,
            outputType: `.test.${name}Reply`,
            clientStreaming: name === "Sum",
          })),
        },
      ],
    },
  ],
});

export const descriptorSet = toBinary(FileDescriptorSetSchema, set);
export const Library = createFileRegistry(set).getService("test.Library");
export const TITLES = ["a", "b", "c", "d", "e"];

/**
 * Starts a server: for gRPC-Web, or with `isGrpc` for plain gRPC. A test may change its `version`, `errors` and
 * `isBroken`. Its `log` has each call's `request`, when it `began` and `ended`, and whether it `wasCut`.
 */
export async function libraryServer({ isGrpc = false, port = 0, ...state } = {}) {
  const library = { version: "1.0", errors: 0, isBroken: false, onCall() {}, log: [], ...state };
  const handlers = {
    status: () => ({ version: library.version, errors: library.errors }),
    restart: ({ millis }) => sleep(millis, {}),
    list({ pageToken, size }) {
      const end = Number(pageToken) + size;
      return { titles: TITLES.slice(end - size, end), nextPageToken: end < TITLES.length ? String(end) : "" };
    },
    scan: ({ from, size }) => ({
      titles: TITLES.slice(from, from + size),
      more: from + size < TITLES.length,
      last: from + size - 1,
    }),
    scale({ values, factor }) {
      if (values.some((value) => value < 0)) throw new ConnectError("a value is negative", Code.InvalidArgument);
      return { values: values.map((value) => value * factor) };
    },
    async sum(requests) {
      const reply = { sum: 0, messages: 0 };
      for await (const { size } of requests)
        Object.assign(reply, { sum: reply.sum + size, messages: reply.messages + 1 });
      return reply;
    },
  };
  const logged = (handler) => async (request, context) => {
    const entry = { request, began: performance.now() };
    library.log.push(entry);
    await library.onCall();
    if (library.isBroken) throw new ConnectError("broken", Code.Internal);
    const reply = await handler(request);
    Object.assign(entry, { ended: performance.now(), wasCut: context.signal.aborted });
    return reply;
  };
  const service = Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, logged(handler)]));
  const adapter = connectNodeAdapter({ routes: (router) => router.service(Library, service) });
  const server = (isGrpc ? http2.createServer : createServer)(adapter).on("connection", (socket) => socket.unref());
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  return Object.assign(library, { address: `http://127.0.0.1:${server.address().port}` });
}

/** A server for each of these states, and their addresses. */
export async function libraryFleet(...states) {
  const servers = await Promise.all(states.map(libraryServer));
  return { servers, address: servers.map((server) => server.address) };
}
