import type { Settings } from "../binding.js";
import { absolute, type Call } from "../calls.js";
import { bytesCodec, type Codec, type Encoded, type Eventually, isRaw } from "../codec.js";
import { isRecord } from "../options.js";
import type { Detail } from "../outcome.js";
import { mustBe } from "../status.js";
import type { Messages } from "./binding.js";
import { type Message, toJson } from "./json.js";
import { rethrowRespelled } from "./options.js";

/** Plain objects by the schema. Bytes, and the caller's own `encode` and `decode`, need none. */
export class SchemaCodec implements Codec {
  readonly #settings: Settings;
  readonly #bytes: Codec;
  readonly #open: (addresses: readonly string[]) => Messages;
  /** Made for the first call that needs it, so that a batch that is never read has nothing to free. */
  #messages: Messages | undefined;
  #isCancelled = false;

  constructor(settings: Settings, open: (addresses: readonly string[]) => Messages) {
    this.#settings = settings;
    this.#bytes = bytesCodec(settings);
    this.#open = open;
  }

  readonly check = (request: unknown): void => {
    if (this.#settings.encode !== undefined || isRaw(request)) return;
    if (isRecord(request)) return;
    throw mustBe("`request`", "a plain object, a Uint8Array or a string", request);
  };

  encode(call: Call<unknown>, addresses: readonly string[]): Eventually<Encoded> {
    const { encode, decode } = this.#settings;
    this.check(call.request);
    if (isRaw(call.request) || (encode && decode)) return this.#bytes.encode(call, addresses);

    this.#messages ??= this.#open(addresses);
    const messages = this.#messages;
    if (this.#isCancelled) messages.cancel();
    const lookup = { method: call.method, addresses: addresses.length > 0 ? [] : [call.address].flat().map(absolute) };
    const encoded = encode
      ? Promise.resolve(this.#bytes.encode(call, addresses)).then(({ request }) => request)
      : messages.encode(lookup, toJson(call.request)).catch(rethrowRespelled);
    return encoded.then((request) => ({
      request,
      decode: decode ?? (async (reply) => JSON.parse(await messages.decode(lookup, reply))),
      decodeDetails: (details) => decodeDetails(messages, details),
    }));
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#messages?.cancel();
  }

  free(): void {
    this.#messages?.free();
  }
}

async function decodeDetails(messages: Messages, details: Detail[]): Promise<void> {
  for (const detail of details) {
    const [decoded]: Message[] = JSON.parse(await messages.detail(detail.typeUrl, detail.value));
    if (decoded !== undefined && !("@value" in decoded)) detail.decoded = decoded;
  }
}
