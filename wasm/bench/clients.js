// Three ways to make the same calls. Each takes an address, a number of calls and how many run at once.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { BytesValueSchema } from "@bufbuild/protobuf/wkt";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { createClient } from "../dist/index.js";

const TIMEOUT_MS = 30_000;
export const METHOD = "test.Script/Run";

// A message that is also a script for the server: its tag is a line feed, and its length, 35, starts a comment.
const message = create(BytesValueSchema, { value: new TextEncoder().encode("\necho\nok".padStart(35)) });
export const REQUEST = toBinary(BytesValueSchema, message);

function check(isRight) {
  if (!isRight) throw new Error("a call gave the wrong reply");
}

async function pool(calls, width, call) {
  let left = calls;
  const worker = async () => {
    while (left-- > 0) await call();
  };
  await Promise.all(Array.from({ length: width }, worker));
}

/** The floor: a frame that was made beforehand goes out, and the reply is read but not parsed. */
async function bareFetch(address, calls, width) {
  const body = Uint8Array.of(0, 0, 0, 0, REQUEST.length, ...REQUEST);
  const headers = { "content-type": "application/grpc-web+proto", "x-grpc-web": "1", "grpc-timeout": `${TIMEOUT_MS}m` };
  await pool(calls, width, async () => {
    const response = await fetch(`${address}/${METHOD}`, { method: "POST", headers, body });
    check((await response.arrayBuffer()).byteLength > body.length);
  });
}

async function connectEs(address, calls, width) {
  const transport = createGrpcWebTransport({ baseUrl: address });
  const [typeName, name] = METHOD.split("/");
  const method = { name, parent: { typeName }, methodKind: "unary", input: BytesValueSchema, output: BytesValueSchema };
  await pool(calls, width, async () => {
    const reply = await transport.unary(method, undefined, TIMEOUT_MS, undefined, message);
    check(reply.message.value.length === message.value.length);
  });
}

async function allcall(address, calls, width) {
  const client = await createClient({ concurrency: width, perOrigin: width, timeoutMs: TIMEOUT_MS });
  const replies = await client.responses(
    { address, method: METHOD, request: Array(calls).fill(message) },
    {
      encode: (request) => toBinary(BytesValueSchema, request),
      decode: (reply) => fromBinary(BytesValueSchema, reply),
    },
  );
  check(replies.length === calls && replies.every(({ value }) => value.length === message.value.length));
}

export const CLIENTS = { "bare fetch": bareFetch, "connect-es": connectEs, allcall };
