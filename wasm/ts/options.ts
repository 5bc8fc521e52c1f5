import type { Fetch, Signal, WasmSource } from "./host.js";
import type { Metadata, MetadataSource } from "./metadata.js";
import type { ProtobufEs } from "./method.js";
import type { Bytes } from "./outcome.js";
import { invalid, mustBe, type Status } from "./status.js";

/** Limits and policies. A client's are the defaults of its batches, and each batch has its limits to itself. */
export interface Policies {
  /**
   * Most attempts running at once. Defaults to 256. An open server stream counts as one. In `allcall/full`, `"auto"`
   * finds what each address can take, and sends calls again that are refused as overload.
   */
  concurrency?: number | "auto" | undefined;
  /** Most attempts running at one address. By default only `concurrency` limits it. */
  perAddress?: number | undefined;
  /** Most calls held between reading and yielding. Defaults to 16 times `concurrency`, and no fewer than 1,024. */
  window?: number | undefined;
  /** The budget in bytes for requests held, and again for replies not yet consumed. Defaults to 64 MiB. */
  bufferSize?: number | undefined;
  /**
   * The time for one call, from leaving the queue, over all its attempts. Defaults to 30,000, and
   * to no limit for a server stream. 0 and `Infinity` are no limit.
   */
  timeoutMs?: number | undefined;
  /** The time for the whole batch, queueing included. Defaults to no limit, as 0 and `Infinity` are. */
  deadlineMs?: number | undefined;
  /** The most bytes in one reply. A larger one fails its call as RESOURCE_EXHAUSTED. Defaults to 256 MiB. */
  maxReplySize?: number | undefined;
  /** Whether a call that is known not to have connected waits for its server. Defaults to false. */
  waitForReady?: boolean | undefined;
  /** Whether the first failed call cancels the others. Defaults to false. */
  stopOnError?: boolean | undefined;
  /** Whether outcomes have the server's `headers` and `trailers`. Defaults to false. */
  keepMetadata?: boolean | undefined;
  /** Headers for every call, or a function that gives them before each attempt. A batch's add to its client's. */
  metadata?: Metadata | MetadataSource | undefined;
  /** How many further attempts a failed call may make. Defaults to 0, because a call that failed may have run. */
  retries?: number | undefined;
  /** The statuses that are retried, by name or code. Defaults to UNAVAILABLE. */
  retryOn?: readonly (Status | number)[] | undefined;
  /** Whether retries and hedges to an address pause while it mostly fails. Defaults to true. */
  retryThrottle?: boolean | undefined;
  /** Most attempts started in a second, evenly paced, with retries and hedges. Defaults to no limit. */
  rate?: number | undefined;
  /** Whether an array of addresses are replicas, of which each call goes to the least busy. Defaults to false. */
  spread?: boolean | undefined;
  /** Milliseconds after which a slow call is also sent to another replica. Defaults to never: both may run. */
  hedge?: number | undefined;
  /** Stops the batch once this many calls have succeeded, or that is out of reach. The rest end as CANCELLED. */
  quorum?: number | undefined;
  /** Stops the batch. Its unfinished calls end as CANCELLED. A client's signal stops all of its batches. */
  signal?: Signal | undefined;
}

/** The policies for checking and changing a fleet. Only `allcall/full` has them. */
export interface FleetPolicies {
  /**
   * Milliseconds after which a failed call is made again, until it succeeds or its timeout or the deadline ends. Its
   * outcome is then its last answer. Defaults to never, as 0 is. With `deadlineMs`, calls have no timeout of their own
   * unless one is given.
   */
  pollMs?: number | undefined;
  /**
   * Makes the calls in input order, in waves of these sizes: numbers of calls, or shares such as `"25%"`. The last size
   * repeats. A wave starts when the one before has ended and the pause is over.
   */
  waves?: readonly (number | string)[] | undefined;
  /** The wait between two `waves`. Defaults to 0. */
  pauseMs?: number | undefined;
  /**
   * Once more than this many calls have failed, no other starts, and the running ones finish. The rest end as CANCELLED
   * and unsent. Defaults to no limit, and to 0 with `waves`.
   */
  maxFailures?: number | undefined;
  /** As `signal`, except that the running calls finish. A client's drains all of its batches. */
  drain?: Signal | undefined;
}

type Pem = string | Uint8Array;

/** TLS settings, which mean what they do in Node's `tls.connect`. */
export interface TlsOptions {
  /** The authorities to trust, in place of Node's own. */
  ca?: Pem | readonly Pem[] | undefined;
  /** The client's certificate chain, with `key`. */
  cert?: Pem | undefined;
  key?: Pem | undefined;
  /** Or both in a PKCS #12 file. */
  pfx?: Uint8Array | undefined;
  /** Decrypts `key` or `pfx`. */
  passphrase?: string | undefined;
  /** The name to ask for and to find in the server's certificate. Defaults to the address's host. */
  servername?: string | undefined;
  /** With false, any certificate is accepted, so anyone on the way can read the calls. Defaults to true. */
  rejectUnauthorized?: boolean | undefined;
}

/** The options of a client. */
export interface ClientOptions extends Policies {
  /** `grpc` is plain gRPC over HTTP/2, which only Node can speak. Defaults to `grpc-web`. */
  protocol?: "grpc-web" | "grpc" | undefined;
  /**
   * For `grpc`: whether an address without a scheme means TLS, and with an object also how. By default it does, except
   * on loopback.
   */
  tls?: boolean | TlsOptions | undefined;
  /** For `grpc`: the `:authority` of every call. Defaults to `tls.servername`, or else to each address's own. */
  authority?: string | undefined;
  /**
   * `{ create, toBinary, fromBinary }` from `@bufbuild/protobuf`, for methods that are given as descriptors. In Node it
   * defaults to the installed package.
   */
  protobuf?: ProtobufEs | undefined;
  /** Makes the HTTP requests in place of the global `fetch`. */
  fetch?: Fetch | undefined;
  /** Whether the browser sends cookies. Defaults to `same-origin`. */
  credentials?: "omit" | "same-origin" | "include" | undefined;
  /**
   * Most requests open at one origin, over all batches; other calls wait, outside their timeout. In a
   * browser it defaults to 6, and rises to 100 for an origin that is seen to speak HTTP/2. Node has no limit.
   */
  perOrigin?: number | undefined;
  /**
   * The entry's `.wasm` file, where it is not served beside the script: a URL, a `Response`, bytes or a
   * `WebAssembly.Module`. The first client's is kept.
   */
  wasm?: WasmSource | undefined;
}

/** The options of one batch. */
export interface BatchOptions<Request = Uint8Array | string, Response = Bytes> extends Policies {
  /** Whether every request goes to every address. With `n` addresses, call `i` goes to address `i % n`. */
  cross?: boolean | undefined;
  /** Whether `scatter` yields in input order, rather than as calls finish. Defaults to false. */
  ordered?: boolean | undefined;
  /** Encodes a request. If it throws, that call fails as INVALID_ARGUMENT, unsent. */
  encode?: ((request: Request) => Uint8Array) | undefined;
  /** Decodes a reply, and may be async. If it throws, that call fails as INTERNAL. */
  decode?: ((reply: Bytes) => Response | PromiseLike<Response>) | undefined;
}

export type AnyBatchOptions = BatchOptions<never, unknown>;

/** What a value must be, in words and as a test. */
export type Rule = readonly [expected: string, holds: (value: never) => boolean];
export type Rules<Options> = Record<keyof Options, Rule>;

function ofType(type: string): Rule {
  return [`a ${type}`, (value: unknown) => typeof value === type];
}

export function atLeast(least: number): Rule {
  return [
    `a whole number of at least ${least}`,
    (value: number) => (Number.isInteger(value) || value === Infinity) && value >= least,
  ];
}

export function oneOf(...words: string[]): Rule {
  return [`${words.slice(0, -1).join(", ")} or ${words.at(-1)}`, (value: string) => words.includes(value)];
}

export const FLAG = ofType("boolean");
export const COUNT = atLeast(1);
const FUNCTION = ofType("function");
export const MILLISECONDS: Rule = [
  "a number of milliseconds, 0 or more",
  (value: unknown) => typeof value === "number" && value >= 0,
];
export const SIGNAL: Rule = ["an AbortSignal", (value: AbortSignal) => typeof value.addEventListener === "function"];

export const POLICIES: Rules<Policies> = {
  concurrency: COUNT,
  perAddress: COUNT,
  window: COUNT,
  bufferSize: COUNT,
  timeoutMs: MILLISECONDS,
  deadlineMs: MILLISECONDS,
  maxReplySize: atLeast(0),
  waitForReady: FLAG,
  stopOnError: FLAG,
  keepMetadata: FLAG,
  metadata: ["an object of headers or a function", (value: unknown) => Object(value) === value],
  retries: atLeast(0),
  retryOn: ["an array of statuses", Array.isArray],
  retryThrottle: FLAG,
  rate: ["a number above 0", (value: unknown) => typeof value === "number" && value > 0],
  spread: FLAG,
  hedge: MILLISECONDS,
  quorum: COUNT,
  signal: SIGNAL,
};

/** The same rule for each of the `FleetPolicies`. */
export function forFleetPolicies(rule: Rule): Rules<FleetPolicies> {
  return { pollMs: rule, waves: rule, pauseMs: rule, maxFailures: rule, drain: rule };
}

const ONLY_IN_FULL = forFleetPolicies(["left out, except in allcall/full", () => false]);
const ONLY_FOR_GRPC: Rule = ['left out, except with protocol: "grpc" in Node', () => false];

export const CLIENT_OPTIONS: Rules<ClientOptions> = {
  ...POLICIES,
  ...ONLY_IN_FULL,
  protocol: ['"grpc-web" ("grpc" needs Node, and "connect" allcall/full)', (value: unknown) => value === "grpc-web"],
  tls: ONLY_FOR_GRPC,
  authority: ONLY_FOR_GRPC,
  protobuf: [
    "{ create, toBinary, fromBinary }",
    (value: Record<string, unknown>) =>
      ["create", "toBinary", "fromBinary"].every((name) => typeof value[name] === "function"),
  ],
  fetch: FUNCTION,
  credentials: oneOf("omit", "same-origin", "include"),
  perOrigin: COUNT,
  wasm: ["a URL, a response, bytes or a module", (value: unknown) => ["string", "object"].includes(typeof value)],
};

export const BATCH_OPTIONS: Rules<BatchOptions> = {
  ...POLICIES,
  ...ONLY_IN_FULL,
  cross: FLAG,
  ordered: FLAG,
  encode: FUNCTION,
  decode: FUNCTION,
};

/** A promise, a signal, a map or an array has no properties of its own, and would pass for an empty object. */
export function isRecord(value: unknown): value is object {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** A copy of `options` without the unset ones. Throws for one that is unknown or breaks its rule. */
export function checked<Options extends object>(options: Options, rules: Record<string, Rule>): Options {
  if (!isRecord(options)) throw mustBe("the options", "an object", options);
  const entries = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  for (const [name, value] of entries) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (rule === undefined) throw unknownName("option", name, Object.keys(rules));
    if (!rule[1](value as never)) throw mustBe(`\`${name}\``, rule[0], value);
  }
  return Object.fromEntries(entries) as Options;
}

export function unknownName(kind: string, name: string, known: readonly string[]): Error {
  const stem = name.slice(0, 4).toLowerCase();
  const near = known.filter((other) => other.startsWith(stem === "head" ? "meta" : stem));
  const hint = near.length > 0 ? `did you mean ${near.join(" or ")}?` : `known: ${known.join(", ")}`;
  return invalid(`unknown ${kind} \`${name}\`; ${hint}`);
}
