import type { Call } from "./calls.js";
import type { AnyBatchOptions } from "./options.js";
import type { Detail } from "./outcome.js";
import { mustBe } from "./status.js";

/** A value that is ready at once, unless a schema must be fetched first. */
export type Eventually<Value> = Value | Promise<Value>;

/** A request as bytes, and how to read what comes back. */
export interface Encoded {
  request: Uint8Array;
  decode(reply: Uint8Array): Eventually<unknown>;
  /** Fills in `decoded` where it can. */
  decodeDetails?(details: Detail[]): Eventually<void>;
}

/** How the calls of a batch become bytes. */
export interface Codec {
  /** Throws for a request that is of the wrong type altogether. */
  check(request: unknown): void;
  /** `addresses` are the servers of the whole batch, where they are known. */
  encode(call: Call<unknown>, addresses: readonly string[]): Eventually<Encoded>;
  /** Fails whatever is being waited for. */
  cancel?(): void;
  free?(): void;
}

const UTF8 = new TextEncoder();

/** The caller's `encode` and `decode`, or plain bytes where there is none. */
export function bytesCodec({ encode, decode = (reply) => reply }: Pick<AnyBatchOptions, "encode" | "decode">): Codec {
  function check(request: unknown): void {
    if (encode !== undefined || isRaw(request)) return;
    const rule = "a Uint8Array or a string (for other messages, give `encode` or import allcall/full)";
    throw mustBe("`request`", rule, request);
  }
  function bytesOf(request: unknown): Uint8Array {
    check(request);
    if (encode === undefined) return typeof request === "string" ? UTF8.encode(request) : (request as Uint8Array);
    const bytes = encode(request as never);
    if (!isBytes(bytes)) throw mustBe("what `encode` returns", "a Uint8Array", bytes);
    return bytes;
  }
  return { check, encode: (call) => ({ request: bytesOf(call.request), decode }) };
}

export function isRaw(request: unknown): request is Uint8Array | string {
  return typeof request === "string" || isBytes(request);
}

/** `instanceof` would miss the arrays of another realm, such as an iframe or a test's simulated page. */
export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === "Uint8Array";
}
