import { absolute, checkedReplicas } from "./addresses.js";
import type { CallSource, Fields, Settings } from "./binding.js";
import { type CheckedCall, checkedCall, type Input } from "./calls.js";
import type { Codec, Encoded, Eventually } from "./codec.js";
import { INVALID_ARGUMENT, toStatusError } from "./status.js";
import { Tag } from "./tag.js";

export interface FeedPlan {
  input: Input;
  codec: Codec;
  settings: Settings;
}

/** Reads the caller's calls one at a time, as the binding asks for them, and encodes each. */
export class Feed implements CallSource {
  /** What the caller's iterator threw, which ended the input. */
  broken: { thrown: unknown } | undefined;
  /** Whether the input has said that it has no more calls. */
  isExhausted = false;

  readonly #plan: FeedPlan;
  readonly #wake: () => void;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  #ended = false;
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
    return tryThen(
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

  /** A call that is malformed or cannot be encoded keeps its index, and fails without being sent. */
  #prepare(given: unknown): Eventually<Fields> {
    const { input, codec, settings } = this.#plan;
    let call: CheckedCall | undefined;
    return tryThen<Encoded, Fields>(
      () => {
        call = input.length === undefined ? checkedCall(given, settings, codec) : (given as CheckedCall);
        return codec.encode(call, input.addresses);
      },
      ({ reader, ...encoded }) => {
        const tag = reader || call?.id !== undefined ? new Tag(call?.id, reader) : undefined;
        return { ...call, ...encoded, tag, check: reader && checksReplies(settings) ? tag : undefined };
      },
      (thrown) => {
        const { code, message, hint, problem } = toStatusError(thrown, INVALID_ARGUMENT, "cannot encode the request");
        const { address, method, id } = call ?? readableParts(given, settings.spread);
        return { address, method, code, message, hint, problem, tag: new Tag(id) };
      },
    );
  }
}

/**
 * Whether replies are decoded as they arrive, so that the core sees one that does not decode as a failure. If nothing
 * would follow from a failure, a reply waits as bytes, and a slow decoder does not use up its call's timeout.
 */
function checksReplies(settings: Settings): boolean {
  const { streams, quorum, stopOnError, retries, hedge, pollMs, waves, maxFailures } = settings;
  return (
    Boolean(streams || quorum || stopOnError || retries || pollMs || waves) || (hedge ?? maxFailures) !== undefined
  );
}

/** As much of a malformed call as its outcome can show. */
function readableParts(call: unknown, spread: boolean | undefined) {
  const isText = (value: unknown) => typeof value === "string";
  try {
    const { address, method, id } = Object(call);
    const replicas = spread && Array.isArray(address) && address.every(isText) ? checkedReplicas(address) : "";
    return { address: isText(address) ? absolute(address) : replicas, method: isText(method) ? method : "", id };
  } catch {
    return { address: "", method: "", id: undefined };
  }
}

/** `try` with `await`, except that it stays synchronous if `action` is. */
function tryThen<Value, Result>(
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
