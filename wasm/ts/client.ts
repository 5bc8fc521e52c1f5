import type { Connections, Settings } from "./binding.js";
import { type AnyCall, type AnyCalls, inputOf } from "./calls.js";
import type { Codec } from "./codec.js";
import { metadataSettings } from "./metadata.js";
import type { MethodDescriptor, RequestOf, ResponseOf } from "./method.js";
import {
  type AnyBatchOptions,
  type BatchOptions,
  checked,
  type FleetPolicies,
  type Policies,
  type Rule,
} from "./options.js";
import type { Bytes, Failure, Outcome, Running, StreamEvent } from "./outcome.js";
import { RunningBatch } from "./running.js";
import { CANCELLED, codeOf, DEADLINE_EXCEEDED, errorOf, invalid, StatusError } from "./status.js";

type Raw = Uint8Array | string;

/** The response where there is no `decode`: bytes are answered with bytes. */
type Reply<Request, Plain> = Request extends Raw ? Bytes : Plain;

/** The options for a request that the client cannot encode by itself. */
type Encoding<Request, Response> = BatchOptions<Request, Response> & { encode: (request: Request) => Uint8Array };

/** The options of calls whose descriptors encode and decode them. */
type DescribedOptions = Omit<BatchOptions, "encode" | "decode">;

type UncheckedCalls = AnyCalls<unknown, unknown, unknown>;

/**
 * Makes calls. There is nothing to close: between batches, a client keeps nothing that holds a process open.
 * A request needs `encode` unless it is bytes, a string or `Taken`, or its method is a descriptor.
 */
export interface Client<Plain = Bytes, MoreOptions = unknown, Taken = never> {
  /**
   * Makes every call and returns its outcome, in input order. It rejects only for a bad batch.
   *
   * ```ts
   * const outcomes = await client.gather({ address: shards, method, request }, { timeoutMs: 500 });
   * ```
   */
  gather<Request extends Raw | Taken = Raw, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response, Id>[]>;
  gather<Method extends MethodDescriptor, Id = unknown>(
    calls: AnyCalls<RequestOf<Method>, Id, Method>,
    options?: DescribedOptions & MoreOptions,
  ): Promise<Outcome<ResponseOf<Method>, Id>[]>;
  gather<Request, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options: Encoding<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response, Id>[]>;

  /**
   * Makes every call and returns all the responses in input order, or rejects with a `StatusError`
   * for the call that failed first in time; its `cause` is that outcome. The other calls still
   * finish, unless `stopOnError` is set. A `quorum` that stops the batch makes it reject as CANCELLED.
   */
  responses<Request extends Raw | Taken = Raw, Response = Reply<Request, Plain>>(
    calls: AnyCalls<Request>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Response[]>;
  responses<Method extends MethodDescriptor, Id = unknown>(
    calls: AnyCalls<RequestOf<Method>, Id, Method>,
    options?: DescribedOptions & MoreOptions,
  ): Promise<ResponseOf<Method>[]>;
  responses<Request, Response = Reply<Request, Plain>>(
    calls: AnyCalls<Request>,
    options: Encoding<Request, Response> & MoreOptions,
  ): Promise<Response[]>;

  /**
   * Yields each call's outcome as it finishes. Memory follows `window`, not the batch.
   *
   * ```ts
   * for await (const outcome of client.scatter({ address: shards, method, request })) show(outcome);
   * ```
   */
  scatter<Request extends Raw | Taken = Raw, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Running<Outcome<Response, Id>>;
  scatter<Method extends MethodDescriptor, Id = unknown>(
    calls: AnyCalls<RequestOf<Method>, Id, Method>,
    options?: DescribedOptions & MoreOptions,
  ): Running<Outcome<ResponseOf<Method>, Id>>;
  scatter<Request, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options: Encoding<Request, Response> & MoreOptions,
  ): Running<Outcome<Response, Id>>;

  /** Opens each call as a server stream, and yields messages and endings as they come. */
  streams<Request extends Raw | Taken = Raw, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Running<StreamEvent<Response, Id>>;
  streams<Method extends MethodDescriptor, Id = unknown>(
    calls: AnyCalls<RequestOf<Method>, Id, Method>,
    options?: DescribedOptions & MoreOptions,
  ): Running<StreamEvent<ResponseOf<Method>, Id>>;
  streams<Request, Response = Reply<Request, Plain>, Id = unknown>(
    calls: AnyCalls<Request, Id>,
    options: Encoding<Request, Response> & MoreOptions,
  ): Running<StreamEvent<Response, Id>>;

  /** Makes one call, under the same timeout and policies as any other. */
  call<Request extends Raw | Taken = Raw, Response = Reply<Request, Plain>, Id = unknown>(
    call: AnyCall<Request, Id>,
    options?: BatchOptions<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response, Id>>;
  call<Method extends MethodDescriptor, Id = unknown>(
    call: AnyCall<RequestOf<Method>, Id, Method>,
    options?: DescribedOptions & MoreOptions,
  ): Promise<Outcome<ResponseOf<Method>, Id>>;
  call<Request, Response = Reply<Request, Plain>, Id = unknown>(
    call: AnyCall<Request, Id>,
    options: Encoding<Request, Response> & MoreOptions,
  ): Promise<Outcome<Response, Id>>;
}

/** The methods are closures, so that they can be passed around without their client. */
export function clientOf<Plain, MoreOptions, Taken>(
  connections: Connections,
  defaults: Policies,
  rules: Record<string, Rule>,
  codecFor: (settings: Settings) => Codec,
): Client<Plain, MoreOptions, Taken> {
  function start<Item>(calls: UncheckedCalls, given: AnyBatchOptions = {}, mode?: object): RunningBatch<Item> {
    const shared = settingsOf(defaults, checked(given, rules));
    const codec = codecFor(shared);
    const input = inputOf(calls, shared, codec);
    const settings = { ...shared, length: input.length, ...mode };
    return new RunningBatch({ connections, settings, input, codec });
  }

  /** The outcomes in input order, and the first failure in time. */
  async function collect<Response>(calls: UncheckedCalls, options?: AnyBatchOptions) {
    const outcomes: Outcome<Response>[] = [];
    let failure: Failure | undefined;
    const running = start<Outcome<Response>>(calls, options, { ordered: false });
    for await (const outcome of running) {
      outcomes[outcome.index] = outcome;
      if (!outcome.ok) failure ??= outcome;
    }
    return { outcomes, failure, stopped: running.stopped, isWhole: running.isWhole };
  }

  return {
    gather: async <Response, Id>(calls: UncheckedCalls, options?: AnyBatchOptions) =>
      (await collect<Response>(calls, options)).outcomes as Outcome<Response, Id>[],

    async responses<Response>(calls: UncheckedCalls, options?: AnyBatchOptions) {
      const { outcomes, failure, stopped, isWhole } = await collect<Response>(calls, options);
      if (failure !== undefined) {
        const { code, index, address, status, message, hint, problem = message } = failure;
        throw errorOf(code, `call ${index} to ${address} failed: ${status}: ${problem}`, hint, { cause: failure });
      }
      // A lazy input can be cut short between two calls, and a part must not pass for the whole.
      if (stopped === "cancelled") throw new StatusError(CANCELLED, "the batch was cancelled");
      if (stopped === "deadline") throw new StatusError(DEADLINE_EXCEEDED, "the batch's deadline passed");
      if (stopped === "quorumLost") throw new StatusError(CANCELLED, "the quorum is out of reach");
      if (!isWhole) throw new StatusError(CANCELLED, "the quorum was reached before the input ended");
      return outcomes.flatMap((outcome) => (outcome.ok ? [outcome.response] : []));
    },

    scatter: <Item>(calls: UncheckedCalls, options?: AnyBatchOptions) => start<Item>(calls, options),

    streams: <Item>(calls: UncheckedCalls, options?: AnyBatchOptions) => start<Item>(calls, options, { streams: true }),

    call: async <Response, Id>(call: AnyCall<unknown, unknown, unknown>, options?: AnyBatchOptions) =>
      (await collect<Response>([call], options)).outcomes[0] as Outcome<Response, Id>,
  };
}

/** A batch's options over its client's, as the binding reads them. */
export function settingsOf(defaults: Policies & FleetPolicies, own: Policies & FleetPolicies = {}): Settings {
  const options = { ...defaults, ...own };
  if (own.pauseMs && !options.waves?.length) throw invalid("`pauseMs` needs `waves`");
  return {
    ...options,
    retryOn: options.retryOn?.reduce((bits: number, status) => bits | (1 << codeOf(status)), 0),
    ...metadataSettings(present(defaults.metadata, own.metadata)),
    signals: present(defaults.signal, own.signal),
    drains: present(defaults.drain, own.drain),
  };
}

function present<Value>(...values: (Value | undefined)[]): Value[] {
  return values.filter((value) => value !== undefined);
}
