// Compiles only if the published types infer what a user expects.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { GenService } from "@bufbuild/protobuf/codegenv2";
import {
  type Int32Value,
  Int32ValueSchema,
  type StringValue,
  StringValueSchema,
  TypeSchema,
} from "@bufbuild/protobuf/wkt";
import { createClient, type Outcome } from "allcall";
import {
  type Argument,
  type Attribute,
  createClient as createFullClient,
  type Message,
  type Operand,
  type Scalar,
} from "allcall/full";

const [client, full] = [
  await createClient({ concurrency: 32, protobuf: { create, toBinary, fromBinary } }),
  await createFullClient({ bytes: "text" }),
];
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

const named = await client.gather([{ address: "a", method: "a.B/C", request: "", id: 7 }]);
export const ids: (number | undefined)[] = named.map(({ id }) => id);

// As protoc-gen-es declares a service.
declare const Lookup: GenService<{
  count: { methodKind: "unary"; input: typeof TypeSchema; output: typeof Int32ValueSchema };
}>;
const described = { address: "a", method: Lookup.method.count };
export const counts: Int32Value[] = [
  ...(await client.responses({ ...described, request: { name: "T", fields: [{ number: 1 }] } })),
  ...(await full.responses({ ...described, request: [create(TypeSchema), {}] }, { timeoutMs: 5 })),
  ...(await client.responses([{ ...described, requests: [{ name: "T" }] }])),
];
const counted = await client.call({ ...described, request: {}, id: "mine" });
export const count: [number | false, string | undefined] = [counted.ok && counted.response.value, counted.id];
// @ts-expect-error The request has no such field.
await client.call({ ...described, request: { nmae: "T" } });
// @ts-expect-error Nor is that the type of this one.
await full.gather({ ...described, request: { name: 1 } });

await full.gather({ ...described, request: {} }, { waves: [1, "25%"], pauseMs: 5, drain: AbortSignal.abort() });
// @ts-expect-error The small entry has no waves.
await client.gather({ ...to, request: "" }, { waves: [1] });

interface Page {
  titles: string[];
  last?: number;
}
const job = await full.job(
  { ...to, request: {} },
  {
    next: ({ last }: Page) => last !== undefined && { from: last },
    each: (page: Page) => page.titles,
    select: (title) => title.toUpperCase(),
  },
);
export const sizes: number[] = (await job.groups()).map(({ count }) => count);
await full.job({ ...to, request: {} }, { expect: (reply) => reply.status === "SERVING", select: (reply) => reply.id });
await full.job<Page>({ ...to, request: {} }, { select: (page) => page.titles.length });
// @ts-expect-error A condition is not async.
await full.job({ ...to, request: {} }, { expect: async () => true });

const table = { ...to, requests: "a,b" };
await full.job(table, { map: (row) => ({ name: row.a }), keep: "b" });
await full.job(table, {
  batch: 64,
  map: (rows) => ({ names: rows.map((row) => row.a) }),
  each: (page: Page) => page.titles,
});
await full.job(table, { batchBytes: 1000, map: (rows: { a: string }[]) => rows.map(({ a }) => ({ name: a })) });
