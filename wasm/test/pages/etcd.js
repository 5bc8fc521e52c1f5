import { create, createFileRegistry, fromBinary, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { createClient } from "allcall";
import { createClient as createFullClient } from "allcall/full";

/** Writes with protobuf-es types and with plain objects, and reads each back the other way. */
export async function writeAndRead(address, descriptorSet, keys) {
  const types = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptorSet));
  const codec = (name) => {
    const { input, output } = types.getService("etcdserverpb.KV").method[name];
    return { encode: (fields) => toBinary(input, create(input, fields)), decode: (bytes) => fromBinary(output, bytes) };
  };
  const [small, full] = await Promise.all([createClient(), createFullClient({ descriptorSet, bytes: "text" })]);
  const put = { address, method: "etcdserverpb.KV/Put" };
  const range = { address, method: "etcdserverpb.KV/Range" };
  const bytes = (text) => new TextEncoder().encode(text);

  const typed = keys.map((key) => ({ key: bytes(key), value: bytes(`typed ${key}`) }));
  await small.responses({ ...put, request: typed }, codec("put"));
  const asObjects = await full.responses({ ...range, request: keys.map((key) => ({ key })) });

  await full.responses({ ...put, request: keys.map((key) => ({ key: bytes(key), value: `plain ${key}` })) });
  const asTypes = await small.responses({ ...range, request: typed.map(({ key }) => ({ key })) }, codec("range"));

  return {
    typed: asObjects.map(({ kvs }) => kvs[0].value),
    plain: asTypes.map(({ kvs }) => new TextDecoder().decode(kvs[0].value)),
    refused: await small.call({ ...put, request: {} }, codec("put")),
  };
}
