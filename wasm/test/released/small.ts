// Every export and option of `allcall` 0.1.0, as a program of that time used it. This must always compile.
import {
  type Batch,
  type BatchOptions,
  type Call,
  type Calls,
  type Client,
  type ClientOptions,
  createClient,
  type Detail,
  type Failure,
  type Metadata,
  type Outcome,
  type Policies,
  type Running,
  type Status,
  StatusError,
  type Stop,
  type StreamEnd,
  type StreamEvent,
  type StreamMessage,
  type Success,
} from "allcall";

/** Compiles only if `value` is a `Type`. */
export const is = <Type>(value: Type): Type => value;

export const STATUSES = [
  "OK",
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
] as const;
is<readonly Status[]>(STATUSES);
is<Stop[]>(["cancelled", "deadline", "error", "quorumReached", "quorumLost"]);

const bytes = new Uint8Array();
const metadata = is<Metadata>({ text: "a", "key-bin": bytes, many: ["a", bytes], none: undefined });
is<Metadata[]>([[["a", "b"]], new Map([["a", "b"]]), new Headers()]);

export const graphPolicies = {
  concurrency: 1,
  perAddress: 1,
  window: 1,
  bufferSize: 1,
  timeoutMs: 1,
  deadlineMs: 1,
  maxReplySize: 1,
  waitForReady: true,
  keepMetadata: true,
  metadata,
  retries: 1,
  retryOn: ["UNAVAILABLE", 14] as const,
  retryThrottle: false,
  rate: 0.5,
  hedge: 1,
  signal: new AbortController().signal,
} satisfies Policies;
export const policies = { ...graphPolicies, stopOnError: true, spread: true, quorum: 1 } satisfies Policies;
is<Policies[]>([{}, { metadata: () => metadata }, { metadata: async () => metadata }, { retries: undefined }]);

export const clientOptions = {
  ...policies,
  fetch,
  credentials: "omit",
  perOrigin: 6,
  wasm: "url",
} satisfies ClientOptions;
is<ClientOptions["fetch"]>(async (url: string, init: RequestInit) => new Response(url, init));
is<ClientOptions["credentials"][]>(["omit", "same-origin", "include"]);
is<ClientOptions["wasm"][]>([new URL("a:b"), new Response(), bytes, bytes.buffer, new WebAssembly.Module(bytes)]);
export const batchOptions = { ...policies, cross: true, ordered: true } satisfies BatchOptions;
const coded = is<BatchOptions<number, string>>({
  encode: (n) => Uint8Array.of(n),
  decode: async (reply) => `${reply}`,
});

const to = { address: "a", method: "a.B/C" };
const call = is<Call>({ ...to, address: ["a", "b"], request: bytes, metadata, timeoutMs: 1 });
const batch = is<Batch>({ address: ["a", "b"], method: ["a.B/C", "a.B/D"], request: ["text", bytes] });
async function* generated() {
  yield call;
}
is<Calls[]>([batch, { ...to, request: "" }, [call], new Set([call]), generated()]);
is<[Call<number>, Batch<number>, Calls<number>]>([{ ...to, request: 1 }, { ...to, request: [1] }, []]);

is<Client>(await createClient());
const client = await createClient(clientOptions);
is<Outcome>(await client.call(call));
is<Outcome<Uint8Array>>(await client.call(call, batchOptions));
is<Outcome[]>(await client.gather(batch, batchOptions));
is<Uint8Array<ArrayBuffer>[]>(await client.responses(batch, batchOptions));
is<Running<Outcome>>(client.scatter(batch, batchOptions));
is<Running<StreamEvent>>(client.streams(batch, batchOptions));

const numbers = { ...to, request: 1 };
const encoding = { ...coded, encode: (n: number) => Uint8Array.of(n) };
is<Outcome<string>>(await client.call(numbers, encoding));
is<Outcome<string>[]>(await client.gather(numbers, encoding));
is<string[]>(await client.responses<number, string>(numbers, encoding));
is<Running<Outcome<string>>>(client.scatter(numbers, encoding));
is<Running<StreamEvent<string>>>(client.streams(numbers, encoding));

interface Ending {
  index: number;
  address: string;
  method: string;
  code: number;
  status: (typeof STATUSES)[number];
  message: string;
  attempts: number;
  elapsedMs: number;
}

const running = client.scatter(batch);
is<AsyncIterableIterator<Outcome>>(running);
is<Stop | undefined>(running.stopped);
is<IteratorResult<Outcome>>(await running.return());
for await (const outcome of running) {
  is<Ending>(outcome);
  is<([string, string][] | undefined)[]>([outcome.headers, outcome.trailers]);
  if (outcome.ok) {
    is<Uint8Array>(is<Success>(outcome).response);
    continue;
  }
  is<boolean>(is<Failure>(outcome).sent);
  for (const detail of is<Detail[]>(outcome.details ?? [])) {
    is<[string, Uint8Array, unknown]>([detail.typeUrl, detail.value, detail.decoded]);
  }
}
for await (const event of client.streams(batch)) {
  if ("seq" in event)
    is<{ index: number; address: string; seq: number; response: Uint8Array }>(is<StreamMessage>(event));
  else is<Ending & { ok: boolean }>(is<StreamEnd>(event));
}

const error = new StatusError(3, "message", { cause: new StatusError(3, "cause") });
is<Error & { name: "StatusError"; code: number; status: Status }>(error);
