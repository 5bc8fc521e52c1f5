// What Node lets the package find by itself.
import { createRequire } from "node:module";
import type { ClientOptions } from "../full/options.js";
import type { ProtobufEs } from "../method.js";
import { isRecord } from "../options.js";
import { INTERNAL, toStatusError } from "../status.js";
import { patientFetch } from "./fetch.js";

let installed: ProtobufEs | undefined;

/** The project's own protobuf-es. Only a method descriptor needs it. */
function library(): ProtobufEs {
  try {
    installed ??= createRequire(import.meta.url)("@bufbuild/protobuf") as ProtobufEs;
    return installed;
  } catch (thrown) {
    throw toStatusError(
      thrown,
      INTERNAL,
      "a method descriptor needs @bufbuild/protobuf, or the client option `protobuf`",
    );
  }
}

const protobuf: ProtobufEs = {
  create: (schema, fields) => library().create(schema, fields),
  toBinary: (schema, message) => library().toBinary(schema, message),
  fromBinary: (schema, bytes) => library().fromBinary(schema, bytes),
};

/** Options that are not an object are left for their check to refuse. */
export function withDefaults<Options extends ClientOptions>(options: Options): Options {
  if (!isRecord(options)) return options;
  const fetch = options.fetch ?? (options.protocol === "grpc" ? undefined : patientFetch);
  return { ...options, fetch, protobuf: options.protobuf ?? protobuf };
}
