import type { Settings } from "../binding.js";
import { withOwnMetadata } from "../metadata.js";
import type { Messages } from "./binding.js";

/** Where reflection goes, and what it carries in place of the batch's. */
export interface Scope {
  /** Defaults to those of the batch. */
  addresses?: readonly string[] | undefined;
  metadata?: readonly string[] | undefined;
  timeoutMs?: number | undefined;
}

/** Every call may have headers of its own, such as an id. */
const MOST_KEPT = 64;

/** A batch's `Messages`, one for each scope. They share their types, and each remembers what it asked for in vain. */
export class Converters {
  readonly #settings: Settings;
  readonly #open: (settings: Settings, addresses: readonly string[]) => Messages;
  /** Each is made for the first call that needs it, so that a batch that is never read has nothing to free. */
  readonly #kept = new Map<string, { messages: Messages; users: number }>();
  #isCancelled = false;
  #isFreed = false;

  constructor(settings: Settings, open: (settings: Settings, addresses: readonly string[]) => Messages) {
    this.#settings = settings;
    this.#open = open;
  }

  /** Gives a way to run work in `scope`, as often as needed. */
  within(scope: Scope, addressesOfBatch: readonly string[]) {
    const key = scope.metadata === undefined && scope.timeoutMs === undefined ? "" : JSON.stringify(scope);
    return <Result>(work: (messages: Messages) => Promise<Result>): Promise<Result> => {
      const entry = this.#kept.get(key) ?? this.#add(key, scope, addressesOfBatch);
      // The batch's own is kept to the end, so most calls need no counting.
      if (key === "") return work(entry.messages);
      entry.users++;
      return work(entry.messages).finally(() => entry.users--);
    };
  }

  cancel(): void {
    this.#isCancelled = true;
    for (const { messages } of this.#kept.values()) messages.cancel();
  }

  free(): void {
    this.#isFreed = true;
    for (const { messages } of this.#kept.values()) messages.free();
    this.#kept.clear();
  }

  #add(key: string, { addresses, metadata, timeoutMs }: Scope, addressesOfBatch: readonly string[]) {
    if (this.#isFreed) throw new Error("the batch is over");
    for (const [other, { messages, users }] of this.#kept) {
      if (this.#kept.size < MOST_KEPT) break;
      if (users > 0 || other === "") continue;
      this.#kept.delete(other);
      messages.free();
    }
    const settings = {
      ...this.#settings,
      ...(metadata && withOwnMetadata(this.#settings, metadata)),
      ...(timeoutMs !== undefined && { timeoutMs }),
    };
    const entry = { messages: this.#open(settings, addresses ?? addressesOfBatch), users: 0 };
    if (this.#isCancelled) entry.messages.cancel();
    this.#kept.set(key, entry);
    return entry;
  }
}
