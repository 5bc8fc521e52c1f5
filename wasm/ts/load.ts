import type { Init } from "./binding.js";
import type { ClientOptions } from "./options.js";
import { INTERNAL, toStatusError } from "./status.js";

interface NodeProcess {
  getBuiltinModule?(name: "node:fs/promises"): { readFile(path: URL): Promise<Uint8Array> };
}

/** A function that instantiates an entry's WebAssembly once. After a failure it tries again. */
export function loader(init: Init, locate: () => URL): (wasm: ClientOptions["wasm"]) => Promise<unknown> {
  let loading: Promise<unknown> | undefined;
  async function load(wasm: ClientOptions["wasm"]): Promise<void> {
    try {
      await init({ module_or_path: await readable(wasm ?? locate()) });
    } catch (thrown) {
      loading = undefined;
      throw toStatusError(thrown, INTERNAL, "cannot load allcall's .wasm file; the `wasm` option says where it is");
    }
  }
  return (wasm) => {
    loading ??= Promise.resolve(wasm).then(load);
    return loading;
  };
}

/** Node's `fetch` cannot read a file. Its module is asked for at run time, so that bundlers never see it. */
function readable(source: unknown): unknown {
  if (!(source instanceof URL) || source.protocol !== "file:") return source;
  const node = (globalThis as { process?: NodeProcess }).process;
  return node?.getBuiltinModule?.("node:fs/promises").readFile(source) ?? source;
}
