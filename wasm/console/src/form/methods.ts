import { bytesOf, element, onClick, onFilePicked } from "../dom.js";
import { createClient, type Metadata, type MethodInfo } from "../engine/allcall.js";
import { messageOf } from "../remedies.js";

const REFLECTION_TIMEOUT_MS = 5000;

export interface Fleet {
  addresses: string[];
  metadata: Metadata;
}

/** The list of methods, from reflection or a descriptor set, and the client that knows their messages. */
export class MethodPicker {
  client = createClient({ defaultValues: true });

  readonly #select = element("method", HTMLSelectElement);
  readonly #note = element("method-note", HTMLElement);
  readonly #fleet: () => Fleet;
  readonly #picked: () => void;
  #descriptorSet: Uint8Array | undefined;
  #methods: MethodInfo[] = [];
  #lookups = 0;

  constructor(fleet: () => Fleet, picked: () => void) {
    this.#fleet = fleet;
    this.#picked = picked;
    this.#select.addEventListener("change", () => this.#show());
    onClick("reflect", () => void this.refresh());
    onFilePicked("pick-schema", "schema-file", (file) => void this.refresh(file));
  }

  get method(): MethodInfo | undefined {
    return this.#methods.find(({ name }) => name === this.#select.value);
  }

  /** Starts from a new client, since the servers or their schemas may have changed. */
  async refresh(descriptorFile?: File): Promise<void> {
    const lookup = ++this.#lookups;
    this.#tell("Looking for methods…");
    try {
      const descriptorSet = descriptorFile ? await bytesOf(descriptorFile) : this.#descriptorSet;
      const { addresses, metadata } = this.#fleet();
      if (addresses.length === 0 && descriptorSet === undefined)
        return this.#tell("Enter an address to list its methods.");
      const client = await createClient({ descriptorSet, defaultValues: true });
      const methods = await client.methods(addresses, { metadata, timeoutMs: REFLECTION_TIMEOUT_MS });
      if (lookup !== this.#lookups) return;
      this.client = Promise.resolve(client);
      this.#descriptorSet = descriptorSet;
      this.#list(methods.filter(({ name }) => !name.startsWith("grpc.reflection.")));
    } catch (thrown) {
      if (lookup === this.#lookups) this.#tell(messageOf(thrown), true);
    }
  }

  #list(methods: MethodInfo[]): void {
    const chosen = this.#select.value;
    const groups = new Map<string, HTMLOptGroupElement>();
    for (const { name } of methods) {
      const [service = ""] = name.split("/");
      const group = groups.get(service) ?? Object.assign(document.createElement("optgroup"), { label: service });
      group.append(new Option(name, name, false, name === chosen));
      groups.set(service, group);
    }
    this.#methods = methods;
    this.#select.replaceChildren(...groups.values());
    this.#show();
  }

  #show(): void {
    const method = this.method;
    if (method === undefined) this.#tell("No methods were found.", true);
    else this.#tell(`${method.input} → ${method.serverStreaming ? "stream of " : ""}${method.output}`);
    this.#picked();
  }

  #tell(text: string, failed = false): void {
    this.#note.textContent = text;
    this.#note.classList.toggle("failed", failed);
  }
}
