// Calls that send a stream of requests.
import type { Fields } from "../binding.js";
import { type CheckedCall, checkRequest } from "../calls.js";
import type { Codec, Encoded, Reader } from "../codec.js";
import { CANCELLED, INVALID_ARGUMENT, toStatusError } from "../status.js";

/** Adds streams of requests to a codec. An array can be sent again; any other iterable is read as the server takes it. */
export function withRequestStreams(codec: Codec): Codec {
  async function encodeStream(call: CheckedCall, requests: Requests, addresses: readonly string[]) {
    let reader = codec.reader(call, addresses);
    async function encode(request: unknown): Promise<Uint8Array> {
      checkRequest(request, call.descriptor !== undefined, codec);
      const encoded = await codec.encode({ ...call, request }, addresses);
      reader = encoded.reader;
      // An encoder may reuse its buffer.
      return new Uint8Array(encoded.request);
    }
    const request = new Uint8Array();
    if (!Array.isArray(requests))
      return { request, liveRequests: new LiveRequests(requests, encode), reader: reader && following(() => reader) };
    const listedRequests = [];
    for (const one of requests) listedRequests.push(await encode(one));
    return { request, listedRequests, reader };
  }
  return {
    ...codec,
    takesRequestStreams: true,
    encode: (call, addresses): Encoded | Promise<Encoded> =>
      call.requests === undefined ? codec.encode(call, addresses) : encodeStream(call, call.requests, addresses),
  };
}

type Requests = NonNullable<CheckedCall["requests"]>;

/** Bytes are answered with bytes, and of a live stream it is only known what it sends once it has begun. */
function following(current: () => Reader | undefined): Reader {
  return {
    decode: async (reply, server) => current()?.decode(reply, server) ?? { value: reply, size: reply.length },
    decodeDetails: async (details) => current()?.decodeDetails?.(details),
  };
}

/** Reads and encodes one request each time that the binding asks. */
class LiveRequests {
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  readonly #encode: (request: unknown) => Promise<Uint8Array>;
  #isDone = false;

  constructor(requests: Requests, encode: (request: unknown) => Promise<Uint8Array>) {
    this.#iterator = Symbol.asyncIterator in requests ? requests[Symbol.asyncIterator]() : requests[Symbol.iterator]();
    this.#encode = encode;
  }

  async next(): Promise<Fields> {
    // The wait keeps the caller's iterator from running inside the binding.
    await undefined;
    let step: IteratorResult<unknown>;
    try {
      step = await this.#iterator.next();
    } catch (thrown) {
      this.#isDone = true;
      return toStatusError(thrown, CANCELLED, "cannot read the requests");
    }
    this.#isDone = step.done === true;
    if (step.done) return {};
    return this.#encode(step.value).then(
      (request) => ({ request }),
      (thrown) => toStatusError(thrown, INVALID_ARGUMENT, "cannot encode the request"),
    );
  }

  /** The call has its outcome by now, so nobody is left to hear of an error in cleaning up. */
  close(): void {
    if (this.#isDone) return;
    Promise.resolve()
      .then(() => this.#iterator.return?.())
      .catch(() => {});
  }
}
