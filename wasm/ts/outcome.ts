import type { Hinted } from "./hints.js";
import type { Status } from "./status.js";

/** A `Uint8Array` over an `ArrayBuffer`, as `Blob` and `fetch` ask for. Older compilers can also read this spelling. */
export type Bytes = ReturnType<Uint8Array["slice"]>;

/** Headers or trailers from a server, in order. The value of a `-bin` name is base64. */
export type ReceivedMetadata = [name: string, value: string][];

/** What every outcome has. */
export interface Ending<Id = unknown> {
  /** The call's position in the input, from 0. */
  index: number;
  /** The call's `id`, if it has one. */
  id?: Id;
  /** Where it went. With `spread`, the replica that decided it. */
  address: string;
  /** What it called, as `package.Service/Method`. */
  method: string;
  /** The gRPC status code, which is 0 on success. */
  code: number;
  /** The code's name. */
  status: Status;
  /** Why it failed, or empty. It may come from a server, so escape it as any other input. */
  message: string;
  /** Attempts made, with retries and hedges. */
  attempts: number;
  /** The time from leaving the queue to ending. */
  elapsedMs: number;
  /** The server's headers, with `keepMetadata`. */
  headers?: ReceivedMetadata;
  /** The server's trailers, with `keepMetadata`. */
  trailers?: ReceivedMetadata;
}

/** A call that succeeded. */
export interface Success<Response = Bytes, Id = unknown> extends Ending<Id> {
  ok: true;
  response: Response;
  /** In `allcall/full`, on the first reply of its type that has fields which no schema names. */
  warnings?: string[];
}

/** A call that failed. It is data, not an error of its batch. */
export interface Failure<Id = unknown> extends Ending<Id>, Hinted {
  ok: false;
  /** False only when the call surely never ran, so that sending it again is safe. */
  sent: boolean;
  /** The rich error details, if the server attached any. */
  details?: Detail[];
}

/** How one call ended. Test `ok` to tell which. */
export type Outcome<Response = Bytes, Id = unknown> = Success<Response, Id> | Failure<Id>;

/** One rich error detail, in the shape of a `google.protobuf.Any`. */
export interface Detail {
  /** Ends in the message's full name, as in `type.googleapis.com/google.rpc.ErrorInfo`. */
  typeUrl: string;
  /** The encoded message. */
  value: Bytes;
  /** The message as a plain object, where `allcall/full` knows its type. */
  decoded?: unknown;
}

/** One reply of a server stream. */
export interface StreamMessage<Response = Bytes, Id = unknown> {
  /** The call's position in the input, from 0. */
  index: number;
  /** The call's `id`, if it has one. */
  id?: Id;
  /** The server that sent it. */
  address: string;
  /** Its position in its stream, from 0. */
  seq: number;
  response: Response;
  /** As those of a `Success`. */
  warnings?: string[];
}

/** How a server stream ended. It comes after all of that stream's messages. */
export type StreamEnd<Id = unknown> = (Ending<Id> & { ok: true }) | Failure<Id>;

/** One item from a batch of server streams. Test `"seq" in event` to tell a message from an ending. */
export type StreamEvent<Response = Bytes, Id = unknown> = StreamMessage<Response, Id> | StreamEnd<Id>;

/** Why a batch stopped starting calls. */
export type Stop = "cancelled" | "deadline" | "error" | "quorumReached" | "quorumLost" | "tooManyFailures";

/** A batch under way. It starts when it is first read, and leaving the loop aborts its calls. */
export interface Running<Item> extends AsyncIterableIterator<Item> {
  /** Why the batch stopped early, if it did. */
  readonly stopped: Stop | undefined;
  /** Aborts the calls, even while a `next` is waiting. */
  return(): Promise<IteratorResult<Item>>;
}
