import type { Settings } from "../binding.js";
import type { CheckedCall } from "../calls.js";
import { bytesCodec, type Codec, type Encoded, type Eventually, isRaw, type Reader, readerOf } from "../codec.js";
import { isRecord } from "../options.js";
import { Snapshot } from "../snapshot.js";
import { mustBe } from "../status.js";
import type { Lookup, Messages } from "./binding.js";
import { type Message, toJson } from "./json.js";

/** Plain objects by the schema. Bytes, and the caller's own `encode` and `decode`, need none. */
export class SchemaCodec implements Codec {
  readonly #settings: Settings;
  readonly #bytes: Codec;
  readonly #open: (settings: Settings, addresses: readonly string[]) => Messages;
  /** It is made for the first call that needs it, so that a batch that is never read has nothing to free. */
  #messages: Messages | undefined;
  #isCancelled = false;

  constructor(settings: Settings, open: (settings: Settings, addresses: readonly string[]) => Messages) {
    this.#settings = settings;
    this.#bytes = bytesCodec(settings);
    this.#open = open;
  }

  readonly check = (request: unknown): void => {
    if (this.#settings.encode !== undefined || isRaw(request)) return;
    if (isRecord(request)) return;
    throw mustBe("`request`", "a plain object, a Uint8Array or a string", request);
  };

  snapshot(request: unknown): Snapshot<unknown> {
    return this.#settings.encode || isRaw(request) ? this.#bytes.snapshot(request) : new Snapshot(request, toJson);
  }

  encode(call: CheckedCall, addresses: readonly string[]): Eventually<Encoded> {
    const { encode, decode } = this.#settings;
    const { address, method, request, metadata, timeoutMs } = call;
    const source = request instanceof Snapshot ? request.source : request;
    if (isRaw(source) || (encode && decode)) return this.#bytes.encode(call, addresses);

    this.#messages ??= this.#open(this.#settings, addresses);
    if (this.#isCancelled) this.#messages.cancel();
    const lookup = { address, method, metadata, timeoutMs };
    const reader = { ...schemaReader(this.#messages, lookup), ...(decode && readerOf(decode)) };
    if (encode) return { ...(this.#bytes.encode(call, addresses) as Encoded), reader };
    const json = request instanceof Snapshot ? request.read() : toJson(request);
    return this.#messages.encode(lookup, json).then((bytes) => ({ request: bytes, reader }));
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#messages?.cancel();
  }

  free(): void {
    this.#isCancelled = true;
    this.#messages?.free();
  }
}

function schemaReader(messages: Messages, call: Lookup): Reader {
  return {
    async decode(reply) {
      const json = await messages.decode(call, reply);
      return { value: JSON.parse(json), size: json.length };
    },

    async decodeDetails(details) {
      for (const detail of details) {
        const [decoded]: Message[] = JSON.parse(await messages.detail(call, detail.typeUrl, detail.value));
        if (decoded !== undefined && !("@value" in decoded)) detail.decoded = decoded;
      }
    },
  };
}
