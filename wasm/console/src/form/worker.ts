// The form's side of the engine: it reads schema files, finds methods, and looks at a file of rows before it is run.
import { expose } from "comlink";
import { settingsOf } from "../../../ts/client.js";
import { connect, createClient, loadBinding, type MethodInfo, type Note } from "../engine/allcall.js";
import { advised, isUnreachable, PROBE_METHOD, PROBE_TIMEOUT_MS } from "../reach.js";
import { messageOf, REMEDIES } from "../remedies.js";
import type { Fleet, Run } from "../run.js";

/** Unless `allcall ui` was given a `--timeout`. */
const REFLECTION_TIMEOUT_MS = 5000;

export interface NamedBytes {
  name: string;
  bytes: Uint8Array;
}

/** `template` is indented JSON. */
export type Method = Omit<MethodInfo, "template"> & { template: string };

/** The types of the latest lookup that succeeded. */
let known: { lookup: number; types: object } | undefined;
let lookups = 0;

const isProto = ({ name }: NamedBytes) => /\.proto$/i.test(name);

function sourceOf({ bytes }: NamedBytes): string {
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0];
  return new TextDecoder(encoding).decode(bytes);
}

/** Runs `work`, and words its error here, since an error loses its hint on the way to the page. */
async function worded<Result>(work: () => Promise<Result>, fleet?: Fleet): Promise<Result> {
  try {
    return await work();
  } catch (thrown) {
    throw new Error(fleet === undefined ? messageOf(thrown) : await advised(messageOf(thrown), fleet));
  }
}

const engine = {
  /** The package of a `.proto` file, which tells it from another of its name. */
  async packageOf(file: NamedBytes): Promise<string> {
    return isProto(file) ? (await loadBinding()).packageOf(sourceOf(file)) : "";
  },

  /** One descriptor set of `.proto` files and descriptor sets. It rejects with the name of a file that is at fault. */
  compile: (files: NamedBytes[]) =>
    worded(async () => {
      const binding = await loadBinding();
      const [protos, sets] = [files.filter(isProto), files.filter((file) => !isProto(file))];
      for (const { name, bytes } of sets) {
        await createTypes(bytes).catch((thrown) => Promise.reject(new Error(`${name}: ${messageOf(thrown)}`)));
      }
      const compiled = binding.compileProtos(
        protos.map(({ name }) => name),
        protos.map(sourceOf),
      );
      // Encoded sets merge when joined.
      const parts = [compiled, ...sets.map(({ bytes }) => bytes)] as BlobPart[];
      const descriptorSet = new Uint8Array(await new Blob(parts).arrayBuffer());
      await createTypes(descriptorSet);
      return descriptorSet;
    }),

  /** Asks anew, since the servers or their schemas may have changed. */
  methods: (fleet: Fleet) =>
    worded(async () => {
      const lookup = ++lookups;
      const { binding, connections, defaults } = await connect({ descriptorSet: fleet.descriptorSet });
      const types = new binding.Types(defaults);
      const timeoutMs = defaults.timeoutMs ?? REFLECTION_TIMEOUT_MS;
      const settings = settingsOf(defaults, { metadata: fleet.metadata, timeoutMs });
      const messages = types.messages(connections, { ...settings, addresses: fleet.addresses });
      const methods: Method[] = await messages.methods().finally(() => messages.free());
      if (lookup > (known?.lookup ?? 0)) known = { lookup, types };
      return {
        methods: methods.filter(({ name }) => !name.startsWith("grpc.reflection.")),
        warnings: binding.takeSchemaWarnings(types),
      };
    }, fleet),

  /** The `RequestTypes` of a listed method, as JSON. */
  describe: (method: string) => worded(async () => (await loadBinding()).describeRequest(known?.types ?? {}, method)),

  /** Reads the rows as a run would, and sends none. */
  survey: ({ fleet, method, rows, options }: Run) =>
    worded(async (): Promise<{ rows: number; notes: readonly Note[] }> => {
      const client = await createClient({ descriptorSet: fleet.descriptorSet });
      // With the addresses as replicas, each row makes one call.
      const all = { ...options, spread: true, metadata: fleet.metadata, remedies: REMEDIES };
      const job = await client.job({ ...rows, address: fleet.addresses, method }, all);
      await job.return();
      return { rows: job.calls, notes: job.notes };
    }, fleet),

  addressesOutside: async (allowed: string[], typed: string[]) =>
    (await loadBinding()).addressesOutside(allowed, typed),

  /** The addresses that give no answer of any kind to a health check. */
  silentAddresses: ({ addresses, metadata }: Fleet) =>
    worded(async () => {
      const call = { address: addresses, method: PROBE_METHOD, request: new Uint8Array() };
      const outcomes = await (await createClient()).gather(call, { metadata, timeoutMs: PROBE_TIMEOUT_MS });
      const isSilent = (one: (typeof outcomes)[number]) =>
        !one.ok && (one.status === "DEADLINE_EXCEEDED" || isUnreachable(one.message));
      return addresses.filter((_, at) => outcomes[at] !== undefined && isSilent(outcomes[at]));
    }),
};

/** Rejects for a descriptor set that is malformed. */
async function createTypes(descriptorSet: Uint8Array): Promise<object> {
  return new (await loadBinding()).Types({ descriptorSet });
}

export type Engine = typeof engine;
expose(engine);
