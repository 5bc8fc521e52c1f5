import { checkedAddress, checkedReplicas } from "./addresses.js";
import { type Codec, isRaw } from "./codec.js";
import { flattenMetadata, type Metadata } from "./metadata.js";
import { checkedMethod, type MethodDescriptor } from "./method.js";
import { BATCH_OPTIONS, checked, isRecord, MILLISECONDS, unknownName } from "./options.js";
import { about, invalid, mustBe } from "./status.js";

/** One call of a list or a lazy iterable. */
export interface Call<Request = Uint8Array | string, Id = unknown, Method = string> {
  /** A URL, `host:port`, or a path on the page's own origin. With `spread`, it may be an array of replicas. */
  address: string | readonly string[];
  /** `package.Service/Method`, or a protobuf-es descriptor. */
  method: Method;
  /** The message. Without an encoder it is bytes, and a string stands for its UTF-8. */
  request: Request;
  /** Headers that replace the batch's of the same names. */
  metadata?: Metadata | undefined;
  /** Replaces the batch's `timeoutMs`. */
  timeoutMs?: number | undefined;
  /** Any value of your own. It comes back as the `id` of the call's outcome and messages. */
  id?: Id;
}

/** A call that sends a stream of requests. It needs `protocol: "grpc"`. */
export interface StreamingCall<Request = Uint8Array | string, Id = unknown, Method = string>
  extends Omit<Call<Request, Id, Method>, "request"> {
  /**
   * An array can be sent again, so every policy applies to it. Any other iterable is read as the server takes its
   * messages; once the first has left, the call is not retried, and it has no timeout unless it is given one.
   */
  requests: Iterable<Request> | AsyncIterable<Request>;
}

export type AnyCall<Request, Id = unknown, Method = string> =
  Call<Request, Id, Method> | StreamingCall<Request, Id, Method>;

/** Calls by broadcasting: arrays pair up element by element, and anything else is repeated. */
export interface Batch<Request = Uint8Array | string, Method = string> {
  address: string | readonly string[];
  method: Method | readonly Method[];
  request: Request | readonly Request[];
}

/** A batch, or calls that are read as they are needed. */
export type Calls<Request = Uint8Array | string, Id = unknown, Method = string> =
  Batch<Request, Method> | Iterable<Call<Request, Id, Method>> | AsyncIterable<Call<Request, Id, Method>>;

/** As `Calls`, of which some may stream their requests. */
export type AnyCalls<Request = unknown, Id = unknown, Method = string> =
  Batch<Request, Method> | Iterable<AnyCall<Request, Id, Method>> | AsyncIterable<AnyCall<Request, Id, Method>>;

/** A call whose parts are of the right types, and whose addresses are absolute. */
export interface CheckedCall extends Omit<Call<unknown>, "metadata"> {
  /** Names and values in turn. */
  metadata?: readonly string[] | undefined;
  descriptor: MethodDescriptor | undefined;
  requests?: StreamingCall<unknown>["requests"] | undefined;
}

/** Calls that are ready to be read once. */
export interface Input {
  open(): Iterator<unknown> | AsyncIterator<unknown>;
  /** How many calls there are, if they are held whole. Then each is a `CheckedCall`. */
  length: number | undefined;
  /** The servers of the whole batch, or none for a lazy one. */
  addresses: readonly string[];
}

interface Layout {
  cross?: boolean | undefined;
  spread?: boolean | undefined;
  encode?: unknown;
}

/** Throws for a batch that is malformed as a whole. Only the calls of a lazy one are left to check. */
export function inputOf(calls: AnyCalls<unknown, unknown, unknown>, layout: Layout, codec: Codec): Input {
  if (typeof calls !== "object" || calls === null || calls instanceof Promise) {
    throw mustBe("a batch", "{ address, method, request } or an iterable of calls", calls);
  }
  if (!(Symbol.iterator in calls || Symbol.asyncIterator in calls)) return broadcast(calls, layout, codec);
  if (layout.cross) throw invalid("`cross` needs a batch of the form { address, method, request }");
  if (!(Array.isArray(calls) || calls instanceof Set)) {
    const open = () => (Symbol.asyncIterator in calls ? calls[Symbol.asyncIterator]() : calls[Symbol.iterator]());
    return { open, length: undefined, addresses: [] };
  }
  const list = Array.from(calls, (call, index) => about(`call ${index}`, () => checkedCall(call, layout, codec)));
  const addresses = new Set([...new Set(list.map(({ address }) => address))].flat());
  return { open: () => list.values(), length: list.length, addresses: [...addresses] };
}

/** A copy of the call, but not of its request. Throws for a part of the wrong type or in the wrong place. */
export function checkedCall(call: unknown, layout: Layout, codec: Codec): CheckedCall {
  if (typeof call !== "object" || call === null) throw mustBe("a call", "{ address, method, request }", call);
  const { address, method, request, metadata, timeoutMs, id } = call as Call<unknown>;
  const target = layout.spread && Array.isArray(address) ? checkedReplicas(address) : checkedAddress(address);
  const named = checkedMethod(method);
  refuseMisplaced(call);
  const requests = request === undefined ? checkedRequests(call, codec) : undefined;
  if (requests === undefined) checkRequest(request, named.descriptor !== undefined, codec);
  return {
    address: target,
    ...named,
    request,
    requests,
    id,
    metadata: metadata === undefined ? undefined : flattenMetadata([metadata]),
    timeoutMs: timeoutMs === undefined ? undefined : checked({ timeoutMs }, { timeoutMs: MILLISECONDS }).timeoutMs,
  };
}

/** A descriptor's own encoder finds out whether an object fits. */
export function checkRequest(request: unknown, hasDescriptor: boolean, codec: Codec): void {
  if (!(hasDescriptor && isRecord(request))) codec.check(request);
}

function checkedRequests({ requests }: { requests?: unknown }, codec: Codec): CheckedCall["requests"] {
  if (requests === undefined) return undefined;
  if (!codec.takesRequestStreams) throw invalid('a stream of `requests` needs protocol: "grpc", in Node');
  const isIterable = Symbol.iterator in Object(requests) || Symbol.asyncIterator in Object(requests);
  if (!isIterable || isRaw(requests)) throw mustBe("`requests`", "an iterable of messages", requests);
  return Array.isArray(requests) ? [...requests] : (requests as CheckedCall["requests"]);
}

const PARTS = ["address", "method", "request"];

const PARTS_OF_A_CALL = [...PARTS, "metadata", "timeoutMs", "id"];

function misplaced(option: string): Error {
  return invalid(`\`${option}\` is an option of the whole batch; give it in the second argument`);
}

/** A call may carry the caller's own properties, but none that was surely meant to have an effect. */
function refuseMisplaced(call: object): void {
  for (const [name, value] of Object.entries(call)) {
    if (PARTS_OF_A_CALL.includes(name) || value === undefined) continue;
    if (Object.hasOwn(BATCH_OPTIONS, name)) throw misplaced(name);
    if (name === "timeout" || name === "headers") throw unknownName("part of a call", name, PARTS_OF_A_CALL);
  }
}

function broadcast(batch: Batch<unknown, unknown>, layout: Layout, codec: Codec): Input {
  const stray = Object.keys(batch).find((name) => !PARTS.includes(name));
  if (stray !== undefined && Object.hasOwn(BATCH_OPTIONS, stray)) throw misplaced(stray);
  if (stray !== undefined) throw unknownName("part of a batch", stray, PARTS);
  if (layout.cross && layout.spread) throw invalid("`cross` and `spread` cannot be used together");

  const addresses = column(batch.address, checkedAddress);
  const methods = column(batch.method, checkedMethod);
  const hasDescriptors = methods.values.some(({ descriptor }) => descriptor !== undefined);
  const requests = column(batch.request, (request) => {
    checkRequest(request, hasDescriptors, codec);
    if (Array.isArray(batch.request)) return request;
    return hasDescriptors && !layout.encode ? structuredClone(request) : codec.snapshot(request);
  });
  const servers = addresses.values;
  if (layout.spread && servers.length === 0) throw invalid("there are no replicas to spread calls over");

  const width = layout.cross ? (addresses.length ?? 1) : 1;
  const rows = commonLength([
    [layout.cross || layout.spread ? undefined : addresses.length, "address", "addresses"],
    [methods.length, "method", "methods"],
    [requests.length, "request", "requests"],
  ]);
  function* open(): Iterator<unknown> {
    for (let row = 0; row < rows; row++) {
      for (let server = 0; server < width; server++) {
        const address = layout.spread ? servers : addresses.at(layout.cross ? server : row);
        yield { address, ...methods.at(row), request: requests.at(row) };
      }
    }
  }
  return { open, length: rows * width, addresses: servers };
}

/** The checked values, in an array of their own, so that the caller may reuse theirs. A scalar has no length. */
function column<Value>(given: unknown, check: (value: unknown) => Value) {
  const isVector = Array.isArray(given);
  const values = Array.from(isVector ? given : [given], (value) => check(value));
  return { values, length: isVector ? values.length : undefined, at: (index: number) => values[isVector ? index : 0] };
}

/** The length that the vectors share; 1 if there are none. */
function commonLength(parts: [length: number | undefined, one: string, many: string][]): number {
  const vectors = parts.filter(([length]) => length !== undefined);
  const length = vectors[0]?.[0] ?? 1;
  const odd = vectors.find(([other]) => other !== length);
  if (odd === undefined) return length;
  const [first, second] = [vectors[0] ?? odd, odd].map(([count, one, many]) => `${count} ${count === 1 ? one : many}`);
  throw invalid(`cannot broadcast: ${first} but ${second}`);
}
