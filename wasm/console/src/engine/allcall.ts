// `allcall/full` over the console's own build of the binding. Under `allcall ui`, its calls go through the relay.
import init, * as binding from "#glue";
import type { Connections } from "../../../ts/binding.js";
import { settingsOf } from "../../../ts/client.js";
import { type Client, fullClientOf } from "../../../ts/full/client.js";
import { CLIENT_OPTIONS, type ClientOptions } from "../../../ts/full/options.js";
import { checked } from "../../../ts/options.js";
import { loadSession } from "../session.js";
import { relayLink, relaySchema } from "./relay.js";

export type * from "../../../ts/full.js";
export { StatusError } from "../../../ts/status.js";

let loading: Promise<unknown> | undefined;

/** The binding, once its WebAssembly is loaded. Call it in a worker, so that no work of the engine blocks the page. */
export async function loadBinding(): Promise<typeof binding> {
  loading ??= init({ module_or_path: new URL("../../glue/console.wasm", import.meta.url) }).catch((cause) => {
    loading = undefined;
    throw new Error("the page cannot load its engine; is `allcall ui`, or the page's server, still running?", {
      cause,
    });
  });
  await loading;
  return binding;
}

/** What a client is made of. */
export interface ClientParts {
  binding: typeof binding;
  connections: Connections;
  /** The client's options, over the schema and the policies of `allcall ui`. */
  defaults: ClientOptions;
}

/** Connects through the relay if `allcall ui` serves the page, and otherwise by gRPC-Web. */
export async function connect(options: ClientOptions = {}): Promise<ClientParts> {
  const [{ relay }] = await Promise.all([loadSession(), loadBinding()]);
  const own = checked(options, CLIENT_OPTIONS);
  if (relay === undefined) return { binding, connections: new binding.Connections(settingsOf(own)), defaults: own };
  const [link, schema] = await Promise.all([relayLink(), relaySchema(relay, own.descriptorSet)]);
  const defaults = { ...relay.policies, ...own, ...schema, reflection: own.reflection ?? schema.reflection };
  return { binding, connections: link.connections(settingsOf(defaults)), defaults };
}

export async function createClient(options: ClientOptions = {}): Promise<Client> {
  const { connections, defaults } = await connect(options);
  return fullClientOf(binding, connections, defaults);
}
