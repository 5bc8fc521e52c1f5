import type { CallSource, Fields, Settings } from "./binding.js";
import { absolute, type Call, checkText, type Input, refuseMisplaced } from "./calls.js";
import type { Codec, Encoded, Eventually } from "./codec.js";
import { flattenMetadata } from "./metadata.js";
import { checked, MILLISECONDS } from "./options.js";
import { INVALID_ARGUMENT, mustBe, toStatusError } from "./status.js";

export interface FeedPlan {
  input: Input;
  codec: Codec;
  settings: Settings;
}

/** How to read one call's replies. */
export type Reader = Omit<Encoded, "request">;

/** Reads the caller's calls one at a time, as the binding asks for them, and encodes each. */
export class Feed implements CallSource {
  /** For each call that has no outcome yet, by index. */
  readonly readers = new Map<number, Reader>();
  /** What the caller's iterator threw, which ended the input. */
  broken: { thrown: unknown } | undefined;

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
        if (step.done) this.#ended = true;
        return this.#ended ? null : this.#prepare(step.value as Call<unknown>);
      },
      (thrown) => {
        this.#ended = true;
        this.broken = { thrown };
        return null;
      },
    );
  }

  /** A call that is malformed or cannot be encoded keeps its place, and fails without being sent. */
  #prepare(call: Call<unknown>): Eventually<Fields> {
    const index = this.#count++;
    const fields = { address: "", method: "" };
    return attempt(
      () => {
        this.#describe(call, fields);
        return this.#plan.codec.encode(call, this.#plan.input.addresses);
      },
      ({ request, ...reader }) => {
        this.readers.set(index, reader);
        return this.#withoutRepeat({ ...fields, request });
      },
      (thrown) => {
        const { code, message } = toStatusError(thrown, INVALID_ARGUMENT, "cannot encode the request");
        return this.#withoutRepeat({ ...fields, code, message });
      },
    );
  }

  /** Fills `fields` in step by step, so that a bad call still shows as much of itself as it can. */
  #describe(call: Call<unknown>, fields: Record<string, unknown>): void {
    if (typeof call !== "object" || call === null) throw mustBe("a call", "{ address, method, request }", call);
    const { address, method, metadata, timeoutMs } = call;
    if (typeof method === "string") fields.method = method;
    if (this.#plan.settings.spread && Array.isArray(address)) {
      for (const replica of address) checkText("address", replica);
      fields.replicas = address.map(absolute);
      fields.address = JSON.stringify(address);
    } else {
      checkText("address", address);
      fields.address = absolute(address);
    }
    checkText("method", method);
    refuseMisplaced(call);
    if (timeoutMs !== undefined) Object.assign(fields, checked({ timeoutMs }, { timeoutMs: MILLISECONDS }));
    if (metadata !== undefined) fields.metadata = flattenMetadata([metadata]);
  }

  /** The binding keeps the last address, which saves parsing it, or a whole set of replicas, again. */
  #withoutRepeat(fields: Record<string, unknown>): Fields {
    if (fields.address === this.#lastAddress) fields.address = undefined;
    else this.#lastAddress = fields.address;
    return fields;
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
