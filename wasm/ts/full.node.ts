// `allcall/full` in Node, where it can also speak plain gRPC.
import { type Client, type ClientOptions, createClient as createFetchClient } from "./full.js";
import { withDefaults } from "./node/defaults.js";
import { fullClient } from "./node/grpc.js";

export * from "./full.js";

export async function createClient(options: ClientOptions = {}): Promise<Client> {
  return (options?.protocol === "grpc" ? fullClient : createFetchClient)(withDefaults(options));
}
