import type { Settings } from "../binding.js";
import type { CheckedCall } from "../calls.js";
import { bytesCodec, type Codec, type Encoded, isRaw, type Reader, readerOf } from "../codec.js";
import { isRecord } from "../options.js";
import { Snapshot } from "../snapshot.js";
import { mustBe } from "../status.js";
import type { Lookup, Messages } from "./binding.js";
import { type Message, toJson } from "./json.js";

/** Plain objects by the schema. Bytes, and the caller's own `encode` and `decode`, need none. */
export function schemaCodec(settings: Settings, open: (addresses: readonly string[]) => Messages): Codec {
  const { encode, decode } = settings;
  const bytes = bytesCodec(settings);
  /** It is made for the first call that needs it, so that a batch that is never read has nothing to free. */
  let opened: Messages | undefined;
  let isCancelled = false;

  function messages(addresses: readonly string[]): Messages {
    opened ??= open(addresses);
    if (isCancelled) opened.cancel();
    return opened;
  }

  function needsNoSchema({ request }: CheckedCall): boolean {
    return isRaw(request instanceof Snapshot ? request.source : request) || Boolean(encode && decode);
  }

  function reader(call: CheckedCall, addresses: readonly string[]): Reader {
    return { ...schemaReader(messages(addresses), lookupOf(call)), ...(decode && readerOf(decode)) };
  }

  return {
    check(request) {
      if (encode !== undefined || isRaw(request) || isRecord(request)) return;
      throw mustBe("`request`", "a plain object, a Uint8Array or a string", request);
    },

    snapshot: (request) => (encode || isRaw(request) ? bytes.snapshot(request) : new Snapshot(request, toJson)),

    encode(call, addresses) {
      if (needsNoSchema(call)) return bytes.encode(call, addresses);
      const own = reader(call, addresses);
      if (encode) return { ...(bytes.encode(call, addresses) as Encoded), reader: own };
      const json = call.request instanceof Snapshot ? call.request.read() : toJson(call.request);
      return messages(addresses)
        .encode(lookupOf(call), json)
        .then((request) => ({ request, reader: own }));
    },

    reader: (call, addresses) => (needsNoSchema(call) ? bytes.reader(call, addresses) : reader(call, addresses)),

    cancel() {
      isCancelled = true;
      opened?.cancel();
    },

    free() {
      isCancelled = true;
      opened?.free();
    },
  };
}

function lookupOf({ address, method, metadata, timeoutMs }: CheckedCall): Lookup {
  return { address, method, metadata, timeoutMs };
}

function schemaReader(messages: Messages, call: Lookup): Reader {
  return {
    async decode(reply, server) {
      const [json, ...warnings] = await messages.decode(call, reply, server);
      return { value: JSON.parse(json), size: json.length, ...(warnings.length > 0 && { warnings }) };
    },

    async decodeDetails(details) {
      for (const detail of details) {
        const [decoded]: Message[] = JSON.parse(await messages.detail(call, detail.typeUrl, detail.value));
        if (decoded !== undefined && !("@value" in decoded)) detail.decoded = decoded;
      }
    },
  };
}
