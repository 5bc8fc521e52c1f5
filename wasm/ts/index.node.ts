// `allcall` in Node, where it can also speak plain gRPC.
import { type Client, type ClientOptions, createClient as createFetchClient } from "./index.js";
import { withDefaults } from "./node/defaults.js";
import { smallClient } from "./node/grpc.js";

export * from "./index.js";

export async function createClient(options: ClientOptions = {}): Promise<Client> {
  return (options?.protocol === "grpc" ? smallClient : createFetchClient)(withDefaults(options));
}
