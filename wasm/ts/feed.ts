import type { CallSource, Fields, Settings } from "./binding.js";
import { absolute, type CheckedCall, checkedCall, type Input } from "./calls.js";
import { asItIs, type Codec, type Eventually, type Reader } from "./codec.js";
import { INVALID_ARGUMENT, toStatusError } from "./status.js";
import { Vetter } from "./vetter.js";

export interface FeedPlan {
  input: Input;
  codec: Codec;
  settings: Settings;
}

/** Reads the caller's calls one at a time, as the binding asks for them, and encodes each. */
export class Feed implements CallSource {
  /** For each call that has no outcome yet, by index. */
  readonly readers = new Map<number, Reader>();
  /** What the caller's iterator threw, which ended the input. */
  broken: { thrown: unknown } | undefined;
  /** Whether the input has said that it has no more calls. */
  isExhausted = false;

  readonly #plan: FeedPlan;
  readonly #wake: () => void;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  #ended = false;
  #count = 0;
  #lastAddress: unknown;
  /** The call that is being awaited, and is there once it is ready. */
  #awaited: { call?: Fields | null } | undefined;

  constructor(plan: FeedPlan, wake: () => void) {
    this.#plan = plan;
    this.#wake = wake;
    this.#iterator = plan.input.open();
  }

  pull(): Fields | undefined | null {
    if (this.#awaited !== undefined) {
      const { call } = this.#awaited;
      if (call !== undefined) this.#awaited = undefined;
      return call;
    }
    const next = this.#read();
    if (!(next instanceof Promise)) return next;
    const awaited: { call?: Fields | null } = {};
    this.#awaited = awaited;
    void next.then((call) => {
      awaited.call = call;
      this.#wake();
    });
    return undefined;
  }

  /** Lets an iterator that was not read to its end clean up. */
  async close(): Promise<void> {
    if (this.#ended) return;
    this.#ended = true;
    const closing = Promise.resolve(this.#iterator.return?.());
    // An async generator only closes once it has yielded the awaited call, which may be never.
    if (this.#awaited === undefined || "call" in this.#awaited) await closing;
    else closing.catch(() => {});
  }

  #read(): Eventually<Fields | null> {
    if (this.#ended) return null;
    return attempt(
      () => this.#iterator.next(),
      (step) => {
        if (step.done) this.#ended = this.isExhausted = true;
        return this.#ended ? null : this.#prepare(step.value);
      },
      (thrown) => {
        this.#ended = true;
        this.broken = { thrown };
        return null;
      },
    );
  }

  /** A call that is malformed or cannot be encoded keeps its place, and fails without being sent. */
  #prepare(given: unknown): Eventually<Fields> {
    const { input, codec, settings } = this.#plan;
    const index = this.#count++;
    const fields: Record<string, unknown> = { address: "", method: "" };
    return attempt(
      () => {
        locate(given, settings.spread, fields);
        const call = input.length === undefined ? checkedCall(given, settings, codec) : (given as CheckedCall);
        if (call.timeoutMs !== undefined) fields.timeoutMs = call.timeoutMs;
        if (call.metadata !== undefined) fields.metadata = call.metadata;
        return codec.encode(call, input.addresses);
      },
      ({ request, ...reader }) => {
        const vetter = settings.vets && reader.decode !== asItIs && new Vetter(reader, settings.streams === true);
        if (vetter) fields.vetter = vetter;
        this.readers.set(index, vetter || reader);
        return this.#withoutRepeat({ ...fields, request });
      },
      (thrown) => {
        const { code, message } = toStatusError(thrown, INVALID_ARGUMENT, "cannot encode the request");
        return this.#withoutRepeat({ ...fields, code, message });
      },
    );
  }

  /** The binding keeps the last address, which saves parsing it, or a whole set of replicas, again. */
  #withoutRepeat(fields: Record<string, unknown>): Fields {
    if (fields.address === this.#lastAddress) fields.address = undefined;
    else this.#lastAddress = fields.address;
    return fields;
  }
}

/** Fills in where a call goes before it is checked, so that a bad call still shows as much of itself as it can. */
function locate(call: unknown, spread: boolean | undefined, fields: Record<string, unknown>): void {
  const { address, method } = Object(call);
  if (typeof method === "string") fields.method = method;
  if (typeof address === "string") {
    fields.address = absolute(address);
  } else if (spread && Array.isArray(address) && address.every((replica) => typeof replica === "string")) {
    fields.replicas = address.map(absolute);
    fields.address = JSON.stringify(address);
  }
}

/** `try` with `await`, except that it stays synchronous if `action` is. */
function attempt<Value, Result>(
  action: () => Eventually<Value>,
  succeeded: (value: Value) => Eventually<Result>,
  failed: (thrown: unknown) => Result,
): Eventually<Result> {
  try {
    const value = action();
    const isLater = typeof (value as Partial<Promise<Value>>).then === "function";
    return isLater ? Promise.resolve(value).then(succeeded).catch(failed) : succeeded(value as Value);
  } catch (thrown) {
    return failed(thrown);
  }
}
