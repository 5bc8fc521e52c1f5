// Methods given as protobuf-es descriptors.
import type { Settings } from "./binding.js";
import type { CheckedCall } from "./calls.js";
import { bytesCodec, type Codec, isBytes } from "./codec.js";
import type { Bytes } from "./outcome.js";
import { invalid } from "./status.js";

/** Adds descriptors to a codec. The caller's own `encode` and `decode` outrank them. */
export function withDescriptors(codec: Codec, { encode, decode, protobuf }: Settings): Codec {
  function codecOf({ descriptor }: CheckedCall): Codec {
    if (descriptor === undefined) return codec;
    if (protobuf === undefined) {
      throw invalid("a method descriptor needs the client option protobuf: { create, toBinary, fromBinary }");
    }
    const [input, output] = [descriptor.input as never, descriptor.output as never];
    const encodeMessage = (request: never) =>
      isBytes(request) ? request : protobuf.toBinary(input, protobuf.create(input, request) as never);
    const decodeMessage = (reply: Bytes) => protobuf.fromBinary(output, reply);
    return bytesCodec({ encode: encode ?? encodeMessage, decode: decode ?? decodeMessage });
  }
  return {
    ...codec,
    encode: (call, addresses) => codecOf(call).encode(call, addresses),
    reader: (call, addresses) => codecOf(call).reader(call, addresses),
  };
}
