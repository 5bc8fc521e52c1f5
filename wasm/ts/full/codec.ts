import type { Settings } from "../binding.js";
import { absolute, type CheckedCall } from "../calls.js";
import { bytesCodec, type Codec, type Encoded, type Eventually, isRaw, type Reader } from "../codec.js";
import { isRecord } from "../options.js";
import type { Detail } from "../outcome.js";
import { Snapshot } from "../snapshot.js";
import { mustBe } from "../status.js";
import type { Messages } from "./binding.js";
import { Converters } from "./converters.js";
import { type Message, toJson } from "./json.js";
import { rethrowRespelled } from "./options.js";

/** Plain objects by the schema. Bytes, and the caller's own `encode` and `decode`, need none. */
export class SchemaCodec implements Codec {
  readonly #settings: Settings;
  readonly #bytes: Codec;
  readonly #converters: Converters;
  /** The methods that calls with headers of their own have found. */
  readonly #found = new Set<string>();

  constructor(settings: Settings, open: (settings: Settings, addresses: readonly string[]) => Messages) {
    this.#settings = settings;
    this.#bytes = bytesCodec(settings);
    this.#converters = new Converters(settings, open);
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
    const { method, request, metadata, timeoutMs } = call;
    const source = request instanceof Snapshot ? request.source : request;
    if (isRaw(source) || (encode && decode)) return this.#bytes.encode(call, addresses);

    const ownAddresses = () => [call.address].flat().map(absolute);
    const lookup = { method, addresses: addresses.length > 0 ? [] : ownAddresses() };
    const shared = this.#converters.within({ timeoutMs }, addresses);
    // A call's own headers may be a secret between it and its server, so they go to no other.
    const own = metadata ? this.#converters.within({ addresses: ownAddresses(), metadata, timeoutMs }, []) : shared;

    const findMethod = async () => {
      const askers = addresses.length > 1 ? [own, shared] : [own];
      const found = Promise.any(askers.map((ask) => ask((messages) => messages.find(lookup))));
      await found.catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
      this.#found.add(method);
    };
    const withMethod = <Result>(work: (messages: Messages) => Promise<Result>) =>
      own === shared || this.#found.has(method) ? own(work) : findMethod().then(() => own(work));

    const reader: Reader = {
      decode: decode ?? (async (reply) => JSON.parse(await withMethod((messages) => messages.decode(lookup, reply)))),
      decodeDetails: (details) => own((messages) => decodeDetails(messages, details)),
    };
    if (encode) return { ...(this.#bytes.encode(call, addresses) as Encoded), ...reader };
    const json = request instanceof Snapshot ? request.read() : toJson(request);
    const encoded = withMethod((messages) => messages.encode(lookup, json));
    return encoded.then((bytes) => ({ request: bytes, ...reader }), rethrowRespelled);
  }

  cancel(): void {
    this.#converters.cancel();
  }

  free(): void {
    this.#converters.free();
  }
}

async function decodeDetails(messages: Messages, details: Detail[]): Promise<void> {
  for (const detail of details) {
    const [decoded]: Message[] = JSON.parse(await messages.detail(detail.typeUrl, detail.value));
    if (decoded !== undefined && !("@value" in decoded)) detail.decoded = decoded;
  }
}
