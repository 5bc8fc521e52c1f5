import type { Connections, Settings } from "../binding.js";
import { absolute, checkText } from "../calls.js";
import { type Client as BaseClient, clientOf, settingsOf } from "../client.js";
import { checked, POLICIES, type Policies } from "../options.js";
import { onAbort } from "../signals.js";
import type { Types } from "./binding.js";
import { SchemaCodec } from "./codec.js";
import type { Message } from "./json.js";
import { BATCH_OPTIONS, type ClientOptions, type JsonOptions } from "./options.js";

/** A method, as a schema describes it. */
export interface MethodInfo {
  /** `package.Service/Method`. */
  name: string;
  /** The full name of its request's type. */
  input: string;
  /** The full name of its reply's type. */
  output: string;
  clientStreaming: boolean;
  serverStreaming: boolean;
  /** A valid request to edit, with a zero value in each field. */
  template: Message;
}

/** A client whose requests may be plain objects, and then so are their responses. */
export interface Client extends BaseClient<Message, JsonOptions> {
  /** The methods of the descriptor set, and those of the first address that answers reflection. */
  methods(address?: string | readonly string[], options?: Policies): Promise<MethodInfo[]>;
}

export function fullClientOf(connections: Connections, types: Types, defaults: ClientOptions): Client {
  const open = (settings: Settings, addresses: readonly string[]) =>
    types.messages(connections, { ...settings, addresses: addresses.map(absolute) });
  const codecFor = (settings: Settings) => new SchemaCodec(settings, (addresses) => open(settings, addresses));

  return {
    ...clientOf<Message, JsonOptions>(connections, defaults, BATCH_OPTIONS, codecFor),

    async methods(address = [], options = {}) {
      const addresses = [address].flat();
      for (const one of addresses) checkText("address", one);
      const settings = settingsOf(defaults, checked(options, POLICIES));
      const messages = open(settings, addresses);
      const stopListening = onAbort(settings.signals, () => messages.cancel());
      try {
        return (await messages.methods()).map((method) => ({ ...method, template: JSON.parse(method.template) }));
      } finally {
        stopListening();
        messages.free();
      }
    },
  };
}
