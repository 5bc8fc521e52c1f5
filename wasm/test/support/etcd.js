import { create, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema, FieldDescriptorProto_Type as Type } from "@bufbuild/protobuf/wkt";

const field = (name, number, type, more) => ({ name, jsonName: name, number, type, label: 1, ...more });
const [key, value] = [field("key", 1, Type.BYTES), (number) => field("value", number, Type.BYTES)];
const method = (name) => ({
  name,
  inputType: `.etcdserverpb.${name}Request`,
  outputType: `.etcdserverpb.${name}Response`,
});

const file = {
  name: "etcd.proto",
  package: "etcdserverpb",
  syntax: "proto3",
  messageType: [
    { name: "PutRequest", field: [key, value(2)] },
    { name: "PutResponse" },
    { name: "RangeRequest", field: [key] },
    { name: "KeyValue", field: [key, value(5)] },
    {
      name: "RangeResponse",
      field: [
        field("kvs", 2, Type.MESSAGE, { label: 3, typeName: ".etcdserverpb.KeyValue" }),
        field("count", 4, Type.INT64),
      ],
    },
  ],
  service: [{ name: "KV", method: [method("Put"), method("Range")] }],
};

/** As much of etcd's API as the tests use, encoded by protobuf-es. */
export const etcdDescriptorSet = toBinary(FileDescriptorSetSchema, create(FileDescriptorSetSchema, { file: [file] }));
