import type { CheckedCall } from "./calls.js";
import type { AnyBatchOptions } from "./options.js";
import type { Bytes, Detail } from "./outcome.js";
import { Snapshot } from "./snapshot.js";
import { mustBe } from "./status.js";

/** A value that is ready at once, unless a schema must be fetched first. */
export type Eventually<Value> = Value | Promise<Value>;

/** A reply as the caller gets it. */
export interface Decoded {
  value: unknown;
  /** Roughly the bytes that the value takes, which count against `bufferSize` while it waits for the caller. */
  size: number;
  warnings?: string[];
}

/** How to read one call's replies. It lives as long as the call, so it must not hold the request. */
export interface Reader {
  decode(reply: Bytes, server: string): Promise<Decoded>;
  /** Fills in `decoded` where it can. */
  decodeDetails?(details: Detail[]): Promise<void>;
}

/** A request as bytes, and how to read what comes back, unless that stays bytes. */
export interface Encoded {
  request: Uint8Array;
  reader: Reader | undefined;
}

/** How the calls of a batch become bytes. Its methods are closures, so that another codec can take them over. */
export interface Codec {
  /** Throws for a request that is of the wrong type altogether. */
  check(request: unknown): void;
  /** A stand-in for a checked request, which `encode` takes and later changes do not reach. */
  snapshot(request: unknown): Snapshot<unknown>;
  /** `addresses` are the servers of the whole batch, where they are known. */
  encode(call: CheckedCall, addresses: readonly string[]): Eventually<Encoded>;
  /** The reader that `encode` would give, also for a call that has no request yet. */
  reader(call: CheckedCall, addresses: readonly string[]): Reader | undefined;
  takesRequestStreams?: boolean;
  /** Fails whatever is being waited for. */
  cancel?(): void;
  free?(): void;
}

const UTF8 = new TextEncoder();

/** The caller's `encode` and `decode`, or plain bytes where there is none. */
export function bytesCodec({ encode, decode }: Pick<AnyBatchOptions, "encode" | "decode">): Codec {
  const reader = decode && readerOf(decode);
  function check(request: unknown): void {
    if (encode !== undefined || isRaw(request)) return;
    const rule = "a Uint8Array or a string (for other messages, give `encode` or import allcall/full)";
    throw mustBe("`request`", rule, request);
  }
  function bytesOf(request: unknown): Uint8Array {
    if (request instanceof Snapshot) return request.read();
    if (encode === undefined) return typeof request === "string" ? UTF8.encode(request) : (request as Uint8Array);
    const bytes = encode(request as never);
    if (!isBytes(bytes)) throw mustBe("what `encode` returns", "a Uint8Array", bytes);
    return bytes;
  }
  return {
    check,
    // An encoder may reuse its buffer, and the `slice` of a Buffer is no copy.
    snapshot: (request) => new Snapshot(request, (source) => new Uint8Array(bytesOf(source))),
    encode: (call) => ({ request: bytesOf(call.request), reader }),
    reader: () => reader,
  };
}

/** A reader on the caller's `decode`. What that makes cannot be measured, so it counts as large as the reply. */
export function readerOf(decode: (reply: Bytes) => unknown): Reader {
  return { decode: async (reply) => ({ size: reply.length, value: await decode(reply) }) };
}

export function isRaw(request: unknown): request is Uint8Array | string {
  return typeof request === "string" || isBytes(request);
}

/** `instanceof` would miss the arrays of another realm, such as an iframe or a test's simulated page. */
export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === "Uint8Array";
}
