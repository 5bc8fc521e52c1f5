// A gRPC-Web proxy for a member of the demo fleet, which records calls and answers some of them itself.
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { after } from "node:test";

const HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-allow-headers": "*",
  "access-control-expose-headers": "*",
  "content-type": "application/grpc-web+proto",
};

function framed(flag, bytes) {
  const prefix = Buffer.of(flag, 0, 0, 0, 0);
  prefix.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([prefix, bytes]);
}

async function* body({ replies = [], code = 0, message = "" }) {
  for await (const reply of replies) yield framed(0, reply);
  yield framed(128, Buffer.from(`grpc-status: ${code}\r\ngrpc-message: ${encodeURIComponent(message)}\r\n`));
}

/**
 * Resolves to an object with the proxy's `address`, and the `calls` that it has had: the first field of each request,
 * which must be a short string. Set its `answer(text)` to give `{ replies, code, message }`, or nothing to pass a call on.
 */
export async function faultyProxy(member) {
  const proxy = { calls: [], answer: () => undefined };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(204, HEADERS).end();
    const sent = await buffer(request).catch(() => undefined);
    if (sent === undefined) return;
    const text = sent.subarray(7, 7 + (sent[6] ?? 0)).toString();
    const isDemoCall = request.url.startsWith("/demo.");
    if (isDemoCall) proxy.calls.push(text);
    const answer = isDemoCall && (await proxy.answer(text));
    if (answer) return Readable.from(body(answer), { objectMode: false }).pipe(response.writeHead(200, HEADERS));
    const url = new URL(request.url, member.includes("://") ? member : `http://${member}`);
    const passed = forward(url, { method: "POST", headers: request.headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, { ...reply.headers, ...HEADERS })),
    );
    response.on("close", () => passed.destroy());
    passed.on("error", () => response.destroy()).end(sent);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  after(() => server.closeAllConnections());
  return Object.assign(proxy, { address: `http://127.0.0.1:${server.address().port}` });
}

/** An answer that never comes. */
export const never = () => new Promise(() => {});
