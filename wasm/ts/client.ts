import type { Connections, Settings } from "./binding.js";
import { type Call, type Calls, inputOf } from "./calls.js";
import type { Codec } from "./codec.js";
import { metadataSettings } from "./metadata.js";
import { type AnyBatchOptions, type BatchOptions, checked, type Policies, type Rule } from "./options.js";
import type { Failure, Outcome, Running, StreamEvent } from "./outcome.js";
import { RunningBatch } from "./running.js";
import { CANCELLED, codeOf, DEADLINE_EXCEEDED, StatusError } from "./status.js";

type Bytes = Uint8Array | string;

/** The response where there is no `decode`: bytes are answered with bytes. */
type Reply<Request, Plain> = Request extends Bytes ? Uint8Array : Plain;

/** Makes calls. There is nothing to close: a client holds nothing open between batches. */
export interface Client<Plain = Uint8Array, MoreOptions = unknown> {
  /**
   * Makes every call and returns its outcome, in input order. It rejects only for a bad batch.
   *
   * ```ts
   * const outcomes = await client.gather({ address: shards, method, request }, { timeoutMs: 500 });
   * ```
   */
  gather<Request = Bytes, Response = Reply<Request, Plain>>(
    calls: Calls<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response>[]>;

  /**
   * Makes every call and returns all the responses in input order, or rejects with a `StatusError`
   * for the call that failed first in time; its `cause` is that outcome. The other calls still
   * finish, unless `stopOnError` is set.
   */
  responses<Request = Bytes, Response = Reply<Request, Plain>>(
    calls: Calls<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Response[]>;

  /**
   * Yields each call's outcome as it finishes. Memory follows `window`, not the batch.
   *
   * ```ts
   * for await (const outcome of client.scatter({ address: shards, method, request })) show(outcome);
   * ```
   */
  scatter<Request = Bytes, Response = Reply<Request, Plain>>(
    calls: Calls<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Running<Outcome<Response>>;

  /** Opens each call as a server stream, and yields messages and endings as they come. */
  streams<Request = Bytes, Response = Reply<Request, Plain>>(
    calls: Calls<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Running<StreamEvent<Response>>;

  /** Makes one call, under the same timeout and policies as any other. */
  call<Request = Bytes, Response = Reply<Request, Plain>>(
    call: Call<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response>>;
}

/** The methods are closures, so that they can be passed around without their client. */
export function clientOf<Plain, MoreOptions>(
  connections: Connections,
  defaults: Policies,
  rules: Record<string, Rule>,
  codecFor: (settings: Settings) => Codec,
): Client<Plain, MoreOptions> {
  function start<Item>(calls: Calls<unknown>, given: AnyBatchOptions = {}, mode?: object): Running<Item> {
    const shared = settingsOf(defaults, checked(given, rules));
    const codec = codecFor(shared);
    const input = inputOf(calls, shared, codec.check);
    const settings = { ...shared, length: input.length, ...mode };
    return new RunningBatch({ connections, settings, input, codec });
  }

  /** The outcomes in input order, and the first failure in time. */
  async function collect<Response>(calls: Calls<unknown>, options?: AnyBatchOptions) {
    const outcomes: Outcome<Response>[] = [];
    let failure: Failure | undefined;
    const running = start<Outcome<Response>>(calls, options, { ordered: false });
    for await (const outcome of running) {
      outcomes[outcome.index] = outcome;
      if (!outcome.ok) failure ??= outcome;
    }
    return { outcomes, failure, stopped: running.stopped };
  }

  return {
    gather: async <Request, Response>(calls: Calls<Request>, options?: BatchOptions<Request, Response>) =>
      (await collect<Response>(calls, options)).outcomes,

    async responses<Request, Response>(calls: Calls<Request>, options?: BatchOptions<Request, Response>) {
      const { outcomes, failure, stopped } = await collect<Response>(calls, options);
      if (failure !== undefined) {
        const { code, index, address, status, message } = failure;
        throw new StatusError(code, `call ${index} to ${address} failed: ${status}: ${message}`, { cause: failure });
      }
      // A lazy input can be cut short between two calls, and a part must not pass for the whole.
      if (stopped === "cancelled") throw new StatusError(CANCELLED, "the batch was cancelled");
      if (stopped === "deadline") throw new StatusError(DEADLINE_EXCEEDED, "the batch's deadline passed");
      return outcomes.flatMap((outcome) => (outcome.ok ? [outcome.response] : []));
    },

    scatter: (calls, options) => start(calls, options),

    streams: (calls, options) => start(calls, options, { streams: true }),

    call: async <Request, Response>(call: Call<Request>, options?: BatchOptions<Request, Response>) =>
      (await collect<Response>([call], options)).outcomes[0] as Outcome<Response>,
  };
}

/** A batch's options over its client's, as the binding reads them. */
export function settingsOf(defaults: Policies, own: Policies = {}): Settings {
  const options = { ...defaults, ...own };
  return {
    ...options,
    retryOn: options.retryOn?.reduce((bits: number, status) => bits | (1 << codeOf(status)), 0),
    ...metadataSettings(present(defaults.metadata, own.metadata)),
    signals: present(defaults.signal, own.signal),
  };
}

function present<Value>(...values: (Value | undefined)[]): Value[] {
  return values.filter((value) => value !== undefined);
}
