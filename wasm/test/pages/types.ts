// Compiles only if the published types infer what a user expects.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Int32ValueSchema, type StringValue, StringValueSchema } from "@bufbuild/protobuf/wkt";
import { createClient, type Outcome } from "allcall";
import { createClient as createFullClient, type Message } from "allcall/full";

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
for await (const event of client.streams({ ...to, request: "" }))
  seen.push(event.seq === undefined ? event.ok : event.response);

// @ts-expect-error A failed call has no response.
seen.push(bytes[0].response);
