// `allcall/full` over the console's own build of the binding. Under `allcall ui`, its calls go through the relay.
import init, * as binding from "#glue";
import { settingsOf } from "../../../ts/client.js";
import { type Client, fullClientOf } from "../../../ts/full/client.js";
import { CLIENT_OPTIONS, type ClientOptions } from "../../../ts/full/options.js";
import { checked } from "../../../ts/options.js";

export type * from "../../../ts/full.js";
export { StatusError } from "../../../ts/status.js";

let loading: Promise<unknown> | undefined;

/** The binding, once its WebAssembly is loaded. Call it in a worker, so that no work of the engine blocks the page. */
export async function loadBinding(): Promise<typeof binding> {
  loading ??= init({ module_or_path: new URL("../../glue/console.wasm", import.meta.url) });
  await loading;
  return binding;
}

/** A client with the schema and the default policies of `allcall ui`, if that serves the page, under `options`. */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  const defaults = checked(options, CLIENT_OPTIONS);
  await loadBinding();
  return fullClientOf(binding, new binding.Connections(settingsOf(defaults)), defaults);
}
