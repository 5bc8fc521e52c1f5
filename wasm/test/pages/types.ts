// Compiles only if the published types infer what a user expects.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Int32ValueSchema, type StringValue, StringValueSchema } from "@bufbuild/protobuf/wkt";
import { createClient, type Outcome } from "allcall";
import {
  type Argument,
  type Attribute,
  createClient as createFullClient,
  type Message,
  type Operand,
  type Scalar,
} from "allcall/full";

const [client, full] = [await createClient({ concurrency: 32 }), await createFullClient({ bytes: "text" })];
const to = { address: ["a", "b"], method: "pkg.Service/Method" };

export const bytes: Outcome<Uint8Array>[] = await client.gather({ ...to, request: new Uint8Array() });
export const vector: Uint8Array[] = await client.responses({ ...to, request: [new Uint8Array()] });
export const objects: Message[] = await full.responses({ ...to, request: [{ key: "k" }] }, { protoNames: true });

const typed = await client.responses(
  { ...to, request: create(StringValueSchema, { value: "tea" }) },
  {
    encode: (request: StringValue) => toBinary(StringValueSchema, request),
    decode: (reply) => fromBinary(Int32ValueSchema, reply),
  },
);
export const numbers: number[] = typed.map(({ value }) => value);

export const seen: (Uint8Array | boolean)[] = [];
for await (const outcome of client.scatter({ ...to, request: "" }))
  seen.push(outcome.ok ? outcome.response : outcome.sent);
for await (const event of client.streams({ ...to, request: "" })) seen.push("seq" in event ? event.response : event.ok);

// @ts-expect-error A failed call has no response.
seen.push(bytes[0].response);

export const blob = new Blob(await client.responses({ ...to, request: "" }));
export const texts: string[] = await client.responses(
  { ...to, request: "" },
  { decode: (reply) => new Blob([reply]).text() },
);
export const inferred: number[] = await client.responses(
  { ...to, request: [{ a: 1 }] },
  { encode: ({ a }) => Uint8Array.of(a), decode: async (reply) => reply.length },
);

// @ts-expect-error The small entry cannot encode an object by itself.
await client.gather({ ...to, request: { a: 1 } });
// @ts-expect-error Nor in a list of calls, with other options.
client.scatter([{ ...to, request: { a: 1 } }], { timeoutMs: 5 });
// @ts-expect-error A number is not a message.
await full.call({ ...to, request: 1 });

const builder = await full.graphBuilder();
export const parts: [Operand, Attribute, Scalar, Argument] = [builder.constant(1), { float: 1 }, 1n, [null]];
export const file = new Blob([builder.build().save()]);
// @ts-expect-error A graph has no quorum.
builder.build({ quorum: 1 });
