import { create, element, onClick, setText } from "../dom.js";
import { count } from "../format.js";
import { messageOf } from "../remedies.js";
import type { Fleet } from "../run.js";
import { engine } from "./engine.js";
import type { RequestTypes } from "./request-types.js";
import type { Method } from "./worker.js";

/** A longer list gets a box to find a method. */
const FEW_METHODS = 12;

export interface MethodEvents {
  /** Rejects if the form's addresses or headers cannot be used. Undefined if there is nothing to ask. */
  fleet(): Promise<Fleet | undefined>;
  looking(): void;
  /** `isChosen` is false if the list chose it, not the user. */
  picked(method: Method, isChosen: boolean): void;
  described(types: RequestTypes | undefined): void;
}

/** The list of methods, from reflection or schema files. */
export class MethodPicker {
  /** The method that was chosen last, which the list may lack. */
  wanted: string;

  readonly #select = element("method", HTMLSelectElement);
  readonly #filter = element("method-filter", HTMLInputElement);
  readonly #events: MethodEvents;
  #methods: Method[] = [];
  #lookup: Promise<void> = Promise.resolve();
  #lookups = 0;
  #descriptions = 0;
  /** The JSON of the types that the form was built from. */
  #described: string | undefined;
  /** Why the last lookup failed. */
  #problem: string | undefined;
  /** The types that the list was made with. */
  #descriptorSet: Uint8Array | undefined;

  constructor(wanted: string, events: MethodEvents) {
    this.wanted = wanted;
    this.#events = events;
    this.#select.addEventListener("change", () => this.#picked(true));
    this.#filter.addEventListener("input", () => {
      const before = this.#select.value;
      this.#list();
      if (this.#select.value !== before) this.#picked(false);
    });
    this.#filter.addEventListener("change", () => {
      this.wanted = this.name;
    });
    onClick("reflect", () => this.refresh());
  }

  get method(): Method | undefined {
    return this.#methods.find(({ name }) => name === this.#select.value);
  }

  /** The method that the user sees, or will see once it is listed. */
  get name(): string {
    return this.method?.name ?? this.wanted;
  }

  /** The method of this name, once no lookup is under way. A new list never puts another in its place. */
  async settledMethod(name: string): Promise<Method> {
    if (this.method === undefined && this.#problem !== undefined) this.refresh();
    for (let awaited: Promise<void> | undefined; awaited !== this.#lookup; ) {
      awaited = this.#lookup;
      await awaited;
    }
    if (this.method === undefined) throw new Error(this.#problem ?? "there is no method to call");
    if (this.method.name !== name) throw new Error("Method: the list has changed; check the method, and try again");
    return this.method;
  }

  /** Chooses a method, now or when a list has it. */
  want(name: string): void {
    this.wanted = name;
    this.#filter.value = "";
    this.#use(this.#methods.some((method) => method.name === name) ? this.#methods : [], []);
    this.refresh();
  }

  refresh(): void {
    this.#problem = undefined;
    this.#lookup = this.#lookUp(++this.#lookups);
  }

  async #lookUp(lookup: number): Promise<void> {
    this.#events.looking();
    this.#tell("Looking for methods…");
    try {
      const fleet = await this.#events.fleet();
      if (lookup !== this.#lookups) return;
      // A list outlasts a server that is down, but not the files that it came from.
      if (fleet?.descriptorSet !== this.#descriptorSet) this.#use([], []);
      this.#descriptorSet = fleet?.descriptorSet;
      if (fleet === undefined) return this.#tell("Enter an address, or load schema files.");
      const { methods, warnings } = await engine.methods(fleet);
      if (lookup !== this.#lookups) return;
      if (methods.length === 0) this.#problem = "no methods were found";
      this.#use(methods, warnings);
    } catch (thrown) {
      if (lookup === this.#lookups) this.#problem = messageOf(thrown);
    }
    if (lookup === this.#lookups && this.#problem !== undefined) this.#tell(this.#problem, true);
  }

  #use(methods: Method[], warnings: string[]): void {
    this.#methods = methods;
    this.#filter.hidden = methods.length <= FEW_METHODS;
    this.#filter.placeholder = `Find among ${count(methods.length)} methods`;
    if (this.#filter.hidden) this.#filter.value = "";
    setText("schema-warnings", warnings.join(". "));
    this.#list();
    this.#picked(false);
  }

  /** Lists the methods that have every word of the filter, or all if none has. */
  #list(): void {
    const words = this.#filter.value.toLowerCase().split(/\s+/);
    const found = this.#methods.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
    setText("method-filter-note", found.length === 0 && this.#methods.length > 0 ? "No method has these words." : "");
    const groups = new Map<string, HTMLOptGroupElement>();
    for (const { name } of found.length > 0 ? found : this.#methods) {
      const [service = ""] = name.split("/");
      const group = groups.get(service) ?? create("optgroup", { label: service });
      // A long package would push the method's own name out of sight.
      const label = name.length > 44 ? name.slice(service.lastIndexOf(".") + 1) : name;
      group.append(new Option(label, name, false, name === this.wanted));
      groups.set(service, group);
    }
    this.#select.replaceChildren(...groups.values());
  }

  #picked(isChosen: boolean): void {
    const method = this.method;
    void this.#describe(method);
    if (method === undefined) return;
    if (isChosen) this.wanted = method.name;
    const side = (streams: boolean, type: string) =>
      (streams ? "stream of " : "") + type.slice(type.lastIndexOf(".") + 1);
    this.#tell(`${side(method.clientStreaming, method.input)} → ${side(method.serverStreaming, method.output)}`);
    this.#events.picked(method, isChosen);
  }

  async #describe(method: Method | undefined): Promise<void> {
    const description = ++this.#descriptions;
    let json: string | undefined;
    try {
      json = method && (await engine.describe(method.name));
    } catch (thrown) {
      if (description === this.#descriptions) this.#tell(messageOf(thrown), true);
    }
    // Building the same form again would take the focus from whoever is typing in it.
    if (description !== this.#descriptions || json === this.#described) return;
    this.#described = json;
    const types: RequestTypes | undefined = json === undefined ? undefined : JSON.parse(json);
    setText("method-comment", types?.method.comment ?? "");
    this.#events.described(types);
  }

  #tell(text: string, failed = false): void {
    setText("method-note", text);
    element("method-note", HTMLElement).classList.toggle("failed", failed);
  }
}
