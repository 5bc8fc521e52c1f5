import { type Client, clientOf, settingsOf } from "./client.js";
import { bytesCodec } from "./codec.js";
import { withDescriptors } from "./descriptors.js";
import init, { Connections } from "./glue/small.js";
import { loader } from "./load.js";
import { BATCH_OPTIONS, CLIENT_OPTIONS, type ClientOptions, checked } from "./options.js";

export * from "./types.js";
export type { Client, ClientOptions };

// Bundlers find the file by this exact form.
const load = loader(init, () => new URL("./small.wasm", import.meta.url));

/**
 * Makes a client that speaks gRPC-Web or, in Node, plain gRPC. The first one loads the WebAssembly.
 *
 * ```ts
 * const client = await createClient({ concurrency: 32 });
 * ```
 */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  const defaults = checked(options, CLIENT_OPTIONS);
  await load(defaults.wasm);
  return clientOf(new Connections(settingsOf(defaults)), defaults, BATCH_OPTIONS, (settings) =>
    withDescriptors(bytesCodec(settings), settings),
  );
}
